/* A stand-in for libnvidia-ml.so.1, and for the few calls of libcuda.so.1 that list cards.
 *
 * Its state is the folder STATE, given at compile time. A file `process.CARD.PID` holds the bytes that a
 * process uses. The files `hidden` and `unsupported` switch those traps on. CUDA lists the two cards in
 * the opposite order to NVML. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, FOREIGN = 5000000 };
static const char *UUIDS[] = {"GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa", "GPU-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb"};
typedef struct { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; } Process;

static int is_set(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", STATE, name);
    return access(path, F_OK) == 0;
}

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "550.54"); return SUCCESS; }
int nvmlSystemGetCudaDriverVersion(int *version) { *version = 12040; return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *handle) { *handle = index + 1; return SUCCESS; }
int nvmlDeviceGetUUID(long handle, char *text, unsigned size) { strcpy(text, UUIDS[handle - 1]); return SUCCESS; }
int nvmlDeviceGetName(long handle, char *text, unsigned size) { strcpy(text, "Stand-in"); return SUCCESS; }
int nvmlDeviceGetCudaComputeCapability(long handle, int *major, int *minor) { *major = 8; *minor = 6; return SUCCESS; }
int nvmlDeviceGetMemoryInfo(long handle, unsigned long long *memory) { memory[0] = 11ULL << 30; return SUCCESS; }

int nvmlDeviceGetHandleByUUID(const char *uuid, long *handle) {
    for (*handle = 1; *handle <= 2; ++*handle)
        if (!strcmp(uuid, UUIDS[*handle - 1])) return SUCCESS;
    return NOT_FOUND;
}

int nvmlDeviceGetClockInfo(long handle, int kind, unsigned *mhz) {
    *mhz = 1500;
    return is_set("unsupported") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(long handle, unsigned long long *reasons) {
    *reasons = 0x4;
    return is_set("unsupported") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(long handle, unsigned *count, Process *processes) {
    if (is_set("unsupported")) return NOT_SUPPORTED;
    unsigned found = 0, pid;
    char card, path[4096];
    DIR *folder = opendir(STATE);
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (sscanf(entry->d_name, "process.%c.%u", &card, &pid) != 2 || card != 'a' + handle - 1) continue;
        if (pid < FOREIGN && kill(pid, 0)) continue;
        if (processes && found < *count) {
            snprintf(path, sizeof path, "%s/%s", STATE, entry->d_name);
            FILE *file = fopen(path, "r");
            processes[found] = (Process){is_set("hidden") ? pid + 2 * FOREIGN : pid};
            if (!file) continue;
            if (fscanf(file, "%llu", &processes[found].used) != 1) processes[found].used = 0;
            fclose(file);
        }
        found++;
    }
    closedir(folder);
    int fits = found <= *count;
    *count = found;
    return fits ? SUCCESS : INSUFFICIENT_SIZE;
}

static int card_of(int ordinal) {
    const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
    if (!chosen) return ordinal < 2 ? 1 - ordinal : -1;
    if (ordinal || !*chosen) return -1;
    return strncmp(chosen, "GPU-", 4) ? 1 - atoi(chosen) : chosen[4] - 'a';
}

int cuInit(unsigned flags) { return card_of(0) < 0 ? 100 : SUCCESS; }
int cuDriverGetVersion(int *version) { *version = 12040; return SUCCESS; }
int cuDeviceGetCount(int *count) { *count = card_of(1) < 0 ? 1 : 2; return SUCCESS; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return SUCCESS; }
int cuDeviceGetName(char *text, int size, int device) { strcpy(text, "Stand-in"); return SUCCESS; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, card_of(device) ? 0xbb : 0xaa, 16); return SUCCESS; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 8 : 6; return SUCCESS; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 11ULL << 30; return SUCCESS; }

int cuDevicePrimaryCtxRetain(void **context, int device) {
    char path[4096];
    snprintf(path, sizeof path, "%s/process.%c.%d", STATE, 'a' + card_of(device), getpid());
    FILE *file = fopen(path, "w");
    fprintf(file, "%d", 300 << 20);
    return fclose(file);
}
