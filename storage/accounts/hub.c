/* The Hugging Face Hub's endpoint and token, where `huggingface_hub` looks for them. */
#include "storage/accounts/account.h"
#include "storage/accounts/user.h"

static const char *path_in(fl_arena *arena, const char *folder, const char *name)
{
    return folder ? fl_arena_printf(arena, "%s/%s", folder, name) : NULL;
}

static fl_status configure(fl_arena *arena, fl_settings *settings, fl_error *err)
{
    settings->endpoint = "https://huggingface.co";
    fl_status status = fl_user_endpoint(arena, fl_user_variable(arena, "HF_ENDPOINT"), "HF_ENDPOINT",
                                        &settings->endpoint, err);
    if (status != FL_OK || (settings->keys.token = fl_user_variable(arena, settings->origin = "HF_TOKEN")) ||
        (settings->keys.token = fl_user_variable(arena, settings->origin = "HUGGING_FACE_HUB_TOKEN")))
        return status;
    const char *cache = fl_user_path(arena, "XDG_CACHE_HOME", "~/.cache");
    const char *home = fl_user_path(arena, "HF_HOME", path_in(arena, cache, "huggingface"));
    const char *path = fl_user_path(arena, "HF_TOKEN_PATH", path_in(arena, home, "token"));
    char *token;
    status = fl_user_file(arena, path, &token, err);
    settings->keys.token = token && *token ? token : NULL;
    settings->origin = settings->keys.token ? fl_arena_printf(arena, "'%s'", path) : NULL;
    return status;
}

const fl_service fl_service_hub = { "Hugging Face", "set HF_TOKEN, or run `hf auth login`", configure };
