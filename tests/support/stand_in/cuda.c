/* A stand-in for libcuda.so.1. It lists the two GPUs of nvml.c in the opposite order, and tells that stand-in
 * what it allocates. A kernel is only the time at which it would end.
 *
 * An empty file in the folder STATE switches on the trap of its name:
 *   roomy        a kernel never fills the GPU
 *   late         every kernel takes 20 ms more than it was asked to
 *   exclusive    the GPU admits one process at a time
 *   no_compiler  the driver cannot compile PTX */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_CONTEXT = 201, NO_COMPILER = 221, NOT_READY = 600 };
enum { DEVICE_UNAVAILABLE = 46, MULTIPROCESSORS = 84, THREADS_EACH = 1536 };
typedef unsigned long long Address;

static Address held_bytes;
static int context;
static __thread void *current;
static double full_until;

static int is_set(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", STATE, name);
    return access(path, F_OK) == 0;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double later(double a, double b) { return a > b ? a : b; }

static int wait_until(double end) {
    for (double left; (left = end - now()) > 0;) usleep(left * 1e6);
    return SUCCESS;
}

static int gpu_of(int ordinal) {
    const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
    if (!chosen) return ordinal < 2 ? 1 - ordinal : -1;
    if (ordinal || !*chosen) return -1;
    return strncmp(chosen, "GPU-", 4) ? 1 - atoi(chosen) : chosen[4] - 'a';
}

static int hold(long long more_bytes) {
    char draft[4096], path[4096];
    snprintf(draft, sizeof draft, "%s/draft.%d", STATE, getpid());
    snprintf(path, sizeof path, "%s/process.%c.%d", STATE, 'a' + gpu_of(0), getpid());
    FILE *file = fopen(draft, "w");
    fprintf(file, "%llu", held_bytes += more_bytes);
    fclose(file);
    return rename(draft, path);
}

/* What a stand-in framework calls to run a short kernel of its own, and wait for it. */
int stand_in_kernel(void) { return wait_until(full_until); }

int cuInit(unsigned flags) { return gpu_of(0) < 0 ? NO_DEVICE : SUCCESS; }
int cuDriverGetVersion(int *version) { *version = 12040; return SUCCESS; }
int cuDeviceGetCount(int *count) { *count = gpu_of(1) < 0 ? 1 : 2; return SUCCESS; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return SUCCESS; }
int cuDeviceGetName(char *text, int size, int device) { strcpy(text, "Stand-in"); return SUCCESS; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, gpu_of(device) ? 0xbb : 0xaa, 16); return SUCCESS; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 11ULL << 30; return SUCCESS; }

int cuGetErrorName(int error, const char **name) {
    *name = error == NO_COMPILER ? "CUDA_ERROR_JIT_COMPILER_NOT_FOUND" : NULL;
    return *name ? SUCCESS : INVALID_VALUE;
}

int cuDeviceGetAttribute(int *value, int which, int device) {
    switch (which) {
    case 16: *value = MULTIPROCESSORS; return SUCCESS;
    case 17: *value = 1; return SUCCESS;
    case 39: *value = THREADS_EACH; return SUCCESS;
    case 75: *value = 8; return SUCCESS;
    case 76: *value = 6; return SUCCESS;
    }
    return INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(void **handle, int device) {
    if (!context && is_set("exclusive") && flock(open(STATE "/exclusive", O_RDONLY), LOCK_EX | LOCK_NB))
        return DEVICE_UNAVAILABLE;
    *handle = &context;
    return context++ ? SUCCESS : hold(300 << 20);
}

int cuCtxSetCurrent(void *handle) { current = handle; return handle == &context ? SUCCESS : INVALID_CONTEXT; }

/* An address is that of a cell which holds the size. */
int cuMemAlloc_v2(Address *address, size_t size) {
    if (!current) return INVALID_CONTEXT;
    size_t *cell = malloc(sizeof *cell);
    *cell = size;
    *address = (Address)cell;
    return hold(size);
}

int cuMemsetD8_v2(Address address, unsigned char value, size_t size) {
    return size <= *(size_t *)address ? SUCCESS : INVALID_VALUE;
}

int cuMemFree_v2(Address address) { return hold(-(long long)*(size_t *)address); }

int cuModuleLoadData(void **module, const void *image) {
    *module = strdup(image);
    return !current ? INVALID_CONTEXT : is_set("no_compiler") ? NO_COMPILER : SUCCESS;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
    return (*function = strstr(module, name)) ? SUCCESS : INVALID_VALUE;
}

static double queued_until; /* of work that nobody has waited for */

/* A stream is the time at which its last kernel ends, and an event the time at which it happens. */
int cuStreamCreate(double **stream, unsigned flags) { *stream = calloc(1, sizeof **stream); return SUCCESS; }
int cuStreamQuery(double *stream) { return now() < *stream ? NOT_READY : SUCCESS; }
int cuStreamSynchronize(double *stream) { return wait_until(*stream); }
int cuCtxSynchronize(void) { return current ? wait_until(later(full_until, queued_until)) : INVALID_CONTEXT; }
int stand_in_queue(double seconds) { queued_until = later(now(), queued_until) + seconds; return SUCCESS; }
int cuEventCreate(double **event, unsigned flags) { return cuStreamCreate(event, flags); }
int cuEventRecord(double *event, double *stream) { *event = later(now(), *stream); return SUCCESS; }

int cuEventElapsedTime(float *milliseconds, double *start, double *end) {
    *milliseconds = (*end - *start) * 1e3;
    return now() < *end ? NOT_READY : SUCCESS;
}

int cuLaunchKernel(void *function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, double *stream, void **parameters,
                   void **extra) {
    if (!blocks || !threads || threads > 1024 || blocks_y * blocks_z * threads_y * threads_z != 1) return INVALID_VALUE;
    *stream = later(later(now(), *stream), full_until) + *(Address *)parameters[0] / 1e9 + 0.02 * is_set("late");
    if (blocks * threads >= MULTIPROCESSORS * THREADS_EACH && !is_set("roomy")) full_until = *stream;
    return SUCCESS;
}
