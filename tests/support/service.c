// A workload whose traffic can change while it runs. service.py builds and drives it.
//
//   service serve|spin THREADS TRAFFIC_FILE LOG_FILE SECONDS
//
// TRAFFIC_FILE holds the CPUs that it asks for.
//   serve  A thread pool under open-loop traffic, as most servers are. Requests arrive at random and each
//          burns WORK of CPU. One that no thread has taken after DROP_AFTER is dropped.
//   spin   CPU-bound: 2.3 CPUs are two threads that never rest and one that works 30% of each PERIOD.
// It prints a line once it runs, appends a JSON line to LOG_FILE each second, and ends on SIGTERM.
#include <linux/futex.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const double WORK = 0.005, DROP_AFTER = 1, PERIOD = 0.1, FOREVER = 1e6;
enum { MOST = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double asked, changed_at, last_arrival, latencies[MOST];
static int changes, finished, dropped;

static double seconds(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

static double now(void) { return seconds(CLOCK_MONOTONIC); }

static void burn(double cpu) {
  for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + cpu; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
    for (volatile int i = 0; i < 20000; i++) {}
}

// A change of traffic ends it early. Not a condition variable, whose waiters would queue for the lock.
static void sleep_until(double moment, int changes_seen) {
  struct timespec t = {moment, fmod(moment, 1) * 1e9};
  while (now() < moment && __atomic_load_n(&changes, __ATOMIC_SEQ_CST) == changes_seen)
    syscall(SYS_futex, &changes, FUTEX_WAIT_BITSET_PRIVATE, changes_seen, &t, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void record(double arrival) {
  if (finished < MOST) latencies[finished++] = now() - arrival;
}

// A dropped request is recorded with the time that it waited, or dropping would improve the percentiles.
static double take_request(void) {
  if (asked <= 0) return now() + FOREVER;
  while ((last_arrival -= log(1 - drand48()) * WORK / asked) < now() - DROP_AFTER) {
    record(last_arrival);
    dropped++;
  }
  return last_arrival;
}

static void *serve(void *unused) {
  pthread_mutex_lock(&lock);
  for (;;) {
    int seen = changes;
    double arrival = take_request();
    pthread_mutex_unlock(&lock);
    sleep_until(arrival, seen);
    pthread_mutex_lock(&lock);
    if (changes != seen && arrival > changed_at) continue;  // drawn at the old rate
    pthread_mutex_unlock(&lock);
    burn(WORK);
    pthread_mutex_lock(&lock);
    record(arrival);
  }
  return unused;
}

static void *spin(void *index) {
  for (double due = now();;) {
    pthread_mutex_lock(&lock);
    int seen = changes;
    double duty = fmin(1, asked - (intptr_t)index);
    pthread_mutex_unlock(&lock);
    if (duty > 0) burn(duty * PERIOD);
    due = fmax(due, now() - 2 * PERIOD) + PERIOD;  // it catches up on a little, and no more
    if (duty < 1) sleep_until(duty > 0 ? due : now() + FOREVER, seen);
  }
  return NULL;
}

static void read_traffic(const char *path) {
  double cpus;
  FILE *file = fopen(path, "r");
  if (!file) return;
  if (fscanf(file, "%lf", &cpus) == 1 && cpus != asked) {
    pthread_mutex_lock(&lock);
    changed_at = now();
    last_arrival = asked > 0 ? fmin(last_arrival, changed_at) : changed_at;
    asked = cpus;
    __atomic_add_fetch(&changes, 1, __ATOMIC_SEQ_CST);
    pthread_mutex_unlock(&lock);
    syscall(SYS_futex, &changes, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
  }
  fclose(file);
}

// Returns the time up to which it has reported.
static double report(FILE *log_file, double since) {
  static double copy[MOST], cpu_before;
  pthread_mutex_lock(&lock);
  int count = finished, lost = dropped;
  memcpy(copy, latencies, count * sizeof *copy);
  finished = dropped = 0;
  pthread_mutex_unlock(&lock);
  double until = seconds(CLOCK_REALTIME), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
  fprintf(log_file, "{\"since\": %.3f, \"until\": %.3f, \"asked\": %g, \"cpu_seconds\": %.4f, \"dropped\": %d",
          since, until, asked, cpu - cpu_before, lost);
  fputs(", \"latencies_ms\": [", log_file);
  for (int i = 0; i < count; i++) fprintf(log_file, "%s%.1f", i ? "," : "", 1e3 * copy[i]);
  fputs("]}\n", log_file);
  fflush(log_file);
  cpu_before = cpu;
  return until;
}

int main(int argc, char **argv) {
  if (argc != 6 || (strcmp(argv[1], "serve") && strcmp(argv[1], "spin"))) {
    fputs("usage: service serve|spin THREADS TRAFFIC_FILE LOG_FILE SECONDS\n", stderr);
    return 2;
  }
  FILE *log_file = fopen(argv[4], "a");
  if (!log_file) return perror(argv[4]), 1;
  static char line[1 << 20];  // one write for each line, since a pod and its replacement share the file
  setvbuf(log_file, line, _IOFBF, sizeof line);

  // Waited for, since the first process of a container ignores signals that it does not handle.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigprocmask(SIG_BLOCK, &stop, NULL);

  srand48(now() * 1e6);  // not the process ID, which is the same in every container
  double since = seconds(CLOCK_REALTIME), end = now() + atof(argv[5]);
  read_traffic(argv[3]);
  pthread_t thread;
  for (intptr_t i = 0; i < atoi(argv[2]); i++)
    if (pthread_create(&thread, NULL, strcmp(argv[1], "spin") ? serve : spin, (void *)i))
      return fputs("service: cannot start a thread\n", stderr), 1;
  puts("running");
  fflush(stdout);

  while (now() < end && sigtimedwait(&stop, NULL, &(struct timespec){0, 250e6}) < 0) {
    read_traffic(argv[3]);
    if (seconds(CLOCK_REALTIME) >= since + 1) since = report(log_file, since);
  }
  report(log_file, since);
}
