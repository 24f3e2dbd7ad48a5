// A workload whose traffic can change while it runs. service.py builds and drives it.
//
//   service serve|spin|http|call THREADS TRAFFIC_FILE LOG_FILE SECONDS [ENDPOINTS_FILE]
//
// TRAFFIC_FILE holds the CPUs that it asks for.
//   serve  A thread pool under open-loop traffic, as most servers are. Requests arrive at random and each
//          burns WORK of CPU. One that no thread has taken after DROP_AFTER is dropped.
//   spin   CPU-bound: 2.3 CPUs are two threads that never rest and one that works 30% of each PERIOD.
//   http   The same pool as `serve`, for real requests on PORT. It answers 503 for one that it drops.
//          HEALTH_PORT has a thread of its own, and answers without work.
//   call   Sends that traffic to `http`: each request to one of the addresses on ENDPOINTS_FILE's last line.
// It prints a line once it runs, appends a JSON line to LOG_FILE each second, and ends on SIGTERM.
#include <arpa/inet.h>
#include <linux/futex.h>
#include <math.h>
#include <netinet/tcp.h>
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
enum { MOST = 1 << 16, PORT = 8080, HEALTH_PORT = 8081, TIMEOUT = 10 };
typedef enum { SERVED, DROPPED, FAILED, NO_ENDPOINT, OUTCOMES } Outcome;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double asked, changed_at, last_arrival, latencies[MOST];
static int changes, finished, outcomes[OUTCOMES], listener;
static FILE *endpoints_file;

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

// A request that is not served counts as slow, or losing it would improve the percentiles.
static void record(double arrival, Outcome outcome) {
  if (finished < MOST) latencies[finished++] = fmax(now() - arrival, outcome == SERVED ? 0 : DROP_AFTER);
  outcomes[outcome]++;
}

static double take_request(void) {
  if (asked <= 0) return now() + FOREVER;
  while ((last_arrival -= log(1 - drand48()) * WORK / asked) < now() - DROP_AFTER)
    record(last_arrival, DROPPED);
  return last_arrival;
}

static int pick_endpoint(struct in_addr *chosen) {
  static struct in_addr ready[64];
  static int count;
  char line[1024];
  pthread_mutex_lock(&lock);
  while (fgets(line, sizeof line, endpoints_file)) {
    if (!strchr(line, '\n')) {  // still being written
      fseek(endpoints_file, -(long)strlen(line), SEEK_CUR);
      break;
    }
    count = 0;
    for (char *word = strtok(line, " \n"); word && count < 64; word = strtok(NULL, " \n"))
      count += inet_pton(AF_INET, word, &ready[count]);
  }
  clearerr(endpoints_file);
  int found = count > 0;
  if (found) *chosen = ready[lrand48() % count];
  pthread_mutex_unlock(&lock);
  return found;
}

// A connection for each request, and no retry, so that nothing hides a failure.
static Outcome call(void) {
  static const char request[] = "GET / HTTP/1.0\r\n\r\n";
  struct sockaddr_in to = {AF_INET, htons(PORT)};
  if (!pick_endpoint(&to.sin_addr)) return NO_ENDPOINT;
  struct timeval timeout = {TIMEOUT};
  int peer = socket(AF_INET, SOCK_STREAM, 0), status = 0;
  setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  char reply[256] = "";
  if (!connect(peer, (struct sockaddr *)&to, sizeof to) && send(peer, request, strlen(request), MSG_NOSIGNAL) > 0 &&
      recv(peer, reply, sizeof reply - 1, MSG_WAITALL) > 0)
    sscanf(reply, "HTTP/1.0 %d", &status);
  close(peer);
  return status == 200 ? SERVED : status == 503 ? DROPPED : FAILED;
}

static int listen_on(int port) {
  struct sockaddr_in address = {AF_INET, htons(port)};
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, SOMAXCONN)) perror("listen"), exit(1);
  return fd;
}

static void answer(int from, double work) {
  char text[1024];
  struct tcp_info info;
  int peer = accept(from, NULL, NULL);
  if (recv(peer, text, sizeof text, 0) > 0 &&
      !getsockopt(peer, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info})) {
    int late = info.tcpi_last_data_recv > 1e3 * DROP_AFTER;  // how long it has lain in the queue
    if (!late) burn(work);
    send(peer, text, sprintf(text, "HTTP/1.0 %s\r\n\r\n", late ? "503 Busy" : "200 OK"), MSG_NOSIGNAL);
  }
  close(peer);
}

static void *http(void *unused) {
  for (;;) answer(listener, WORK);
  return unused;
}

static void *health(void *unused) {
  for (int own = listen_on(HEALTH_PORT);;) answer(own, 0);
  return unused;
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
    Outcome outcome = endpoints_file ? call() : (burn(WORK), SERVED);
    pthread_mutex_lock(&lock);
    record(arrival, outcome);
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
  int count = finished, lost = outcomes[DROPPED], failed = outcomes[FAILED], unsent = outcomes[NO_ENDPOINT];
  memcpy(copy, latencies, count * sizeof *copy);
  memset(outcomes, 0, sizeof outcomes);
  finished = 0;
  pthread_mutex_unlock(&lock);
  double until = seconds(CLOCK_REALTIME), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
  fprintf(log_file, "{\"since\": %.3f, \"until\": %.3f, \"asked\": %g, \"cpu_seconds\": %.4f, \"dropped\": %d",
          since, until, asked, cpu - cpu_before, lost);
  fprintf(log_file, ", \"failed\": %d, \"no_endpoint\": %d, \"latencies_ms\": [", failed, unsent);
  for (int i = 0; i < count; i++) fprintf(log_file, "%s%.1f", i ? "," : "", 1e3 * copy[i]);
  fputs("]}\n", log_file);
  fflush(log_file);
  cpu_before = cpu;
  return until;
}

int main(int argc, char **argv) {
  void *(*run)(void *) = NULL;
  if (argc == 6 && !strcmp(argv[1], "serve")) run = serve;
  if (argc == 6 && !strcmp(argv[1], "spin")) run = spin;
  if (argc == 6 && !strcmp(argv[1], "http")) run = http;
  if (argc == 7 && !strcmp(argv[1], "call")) run = serve;
  if (!run) {
    fputs("usage: service serve|spin|http|call THREADS TRAFFIC_FILE LOG_FILE SECONDS [ENDPOINTS_FILE]\n", stderr);
    return 2;
  }
  if (argc == 7 && !(endpoints_file = fopen(argv[6], "r"))) return perror(argv[6]), 1;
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
  if (run == http) {
    listener = listen_on(PORT);
    pthread_create(&thread, NULL, health, NULL);
  }
  for (intptr_t i = 0; i < atoi(argv[2]); i++)
    if (pthread_create(&thread, NULL, run, (void *)i))
      return fputs("service: cannot start a thread\n", stderr), 1;
  puts("running");
  fflush(stdout);

  while (now() < end && sigtimedwait(&stop, NULL, &(struct timespec){0, 250e6}) < 0) {
    read_traffic(argv[3]);
    if (seconds(CLOCK_REALTIME) >= since + 1) since = report(log_file, since);
  }
  report(log_file, since);
}
