/* A stand-in for libnvidia-ml.so.1, with two GPUs.
 *
 * Its state is the folder STATE, given at compile time. A file `process.GPU.PID` holds the bytes that a
 * process uses. An empty file switches on the trap of its name:
 *   hidden       process ids are the host's, as in a container
 *   unsupported  no processes and no clocks, as under WSL2
 *   old_driver   throttling is told only under its name from before driver 535
 *   halved       every process seems to use half of what it does
 * A GPU runs at its power cap while a real process is on it, and idles at a low clock otherwise. */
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

int nvmlDeviceGetComputeRunningProcesses_v3(long handle, unsigned *count, Process *processes) {
    if (is_set("unsupported")) return NOT_SUPPORTED;
    unsigned found = 0, pid;
    char gpu, path[4096];
    DIR *folder = opendir(STATE);
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (sscanf(entry->d_name, "process.%c.%u", &gpu, &pid) != 2 || gpu != 'a' + handle - 1) continue;
        if (pid < FOREIGN && kill(pid, 0)) continue;
        if (processes && found < *count) {
            snprintf(path, sizeof path, "%s/%s", STATE, entry->d_name);
            FILE *file = fopen(path, "r");
            processes[found] = (Process){is_set("hidden") ? pid + 2 * FOREIGN : pid};
            if (!file) continue;
            if (fscanf(file, "%llu", &processes[found].used) != 1) processes[found].used = 0;
            if (is_set("halved")) processes[found].used /= 2;
            fclose(file);
        }
        found++;
    }
    closedir(folder);
    int fits = found <= *count;
    *count = found;
    return fits ? SUCCESS : INSUFFICIENT_SIZE;
}

static int is_busy(long handle) {
    Process processes[64];
    unsigned count = 64, busy = 0;
    if (nvmlDeviceGetComputeRunningProcesses_v3(handle, &count, processes)) return 0;
    while (count--) busy |= processes[count].pid % (2 * FOREIGN) < FOREIGN;
    return busy;
}

int nvmlDeviceGetClockInfo(long handle, int kind, unsigned *mhz) {
    *mhz = is_busy(handle) ? 1500 : 210;
    return is_set("unsupported") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetCurrentClocksEventReasons(long handle, unsigned long long *reasons) {
    *reasons = is_busy(handle) ? 0x4 : 0x1;
    return is_set("unsupported") || is_set("old_driver") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(long handle, unsigned long long *reasons) {
    *reasons = is_busy(handle) ? 0x4 : 0x1;
    return is_set("unsupported") ? NOT_SUPPORTED : SUCCESS;
}
