/*
 * delay PORT MILLISECONDS: relay connections to that port on loopback, and hold back each request. It prints
 * its own port, and then for each line of its input how many requests and bytes of replies it has passed on.
 * Replies are spliced, so that it takes little of the core that it shares with the server.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 1 << 20
};

static struct sockaddr_in server;
static useconds_t delay;
static atomic_long requests, bytes;

/* The loaders send no bodies, so a request begins with whatever follows a reply. */
static bool pass_request(int client, int upstream, bool is_new)
{
    char text[16 << 10];
    ssize_t size = read(client, text, sizeof text);
    if (size > 0 && is_new) {
        requests++;
        usleep(delay);
    }
    return size > 0 && write(upstream, text, (size_t)size) == size;
}

static bool pass_reply(int upstream, int client, const int way[2])
{
    ssize_t size = splice(upstream, NULL, way[1], NULL, PIPE_BYTES, SPLICE_F_MOVE), moved = 1;
    for (ssize_t left = size; left > 0 && moved > 0; left -= moved)
        moved = splice(way[0], NULL, client, NULL, (size_t)left, SPLICE_F_MOVE);
    bytes += size > 0 ? size : 0;
    return size > 0 && moved > 0;
}

static void *relay(void *argument)
{
    int client = (int)(intptr_t)argument, upstream = socket(AF_INET, SOCK_STREAM, 0), way[2] = { -1, -1 };
    bool goes_on = connect(upstream, (struct sockaddr *)&server, sizeof server) == 0 && pipe(way) == 0;
    fcntl(way[0], F_SETPIPE_SZ, PIPE_BYTES);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    setsockopt(upstream, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    struct pollfd ends[] = { { client, POLLIN }, { upstream, POLLIN } };
    for (bool is_answered = true; goes_on && poll(ends, 2, -1) > 0; is_answered = ends[1].revents != 0)
        goes_on =
            ends[1].revents ? pass_reply(upstream, client, way) : pass_request(client, upstream, is_answered);
    close(way[0]);
    close(way[1]);
    close(upstream);
    close(client);
    return NULL;
}

static void *admit(void *listener)
{
    pthread_t thread;
    for (intptr_t client; (client = accept(*(int *)listener, NULL, NULL)) >= 0;)
        if (pthread_create(&thread, NULL, relay, (void *)client) == 0) // NOLINT(performance-no-int-to-ptr)
            pthread_detach(thread);
    perror("delay: accept");
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in own = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
    server = (struct sockaddr_in){ AF_INET, htons((uint16_t)strtol(argv[1], NULL, 10)), own.sin_addr };
    delay = (useconds_t)strtol(argv[2], NULL, 10) * 1000;
    static int listener;
    pthread_t thread;
    if ((listener = socket(AF_INET, SOCK_STREAM, 0)) < 0 ||
        bind(listener, (struct sockaddr *)&own, sizeof own) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&own, &(socklen_t){ sizeof own }) != 0 ||
        pthread_create(&thread, NULL, admit, &listener) != 0) {
        perror("delay");
        return 1;
    }
    printf("%d\n", ntohs(own.sin_port));
    while (fflush(stdout) == 0 && getchar() == '\n')
        printf("%ld %ld\n", (long)requests, (long)bytes);
    return 0;
}
