"""The variables that launchers set."""


def torchrun(rank, count, local_count):
    variables = {
        "RANK": rank,
        "WORLD_SIZE": count,
        "LOCAL_RANK": rank % local_count,
        "LOCAL_WORLD_SIZE": local_count,
        "GROUP_WORLD_SIZE": count // local_count,
    }
    return {name: str(value) for name, value in variables.items()}


def on(count, rank):
    """As a job array or a script of the user's own sets them."""
    return {"WORLD_SIZE": str(count), "RANK": str(rank)}
