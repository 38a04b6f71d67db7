// The C11 thread functions that librdkafka calls, written over pthreads, for sanitizer builds only.
//
// glibc's own go straight to its internals, past the sanitizers' interceptors. TSan then crashes in a thread that it
// never saw start, and takes data under a mutex for unguarded. The C11 types have the layout of their pthread twins.

#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>
#include <memory>

namespace {

int ToC11(int error) {
  if (error == 0) return thrd_success;
  return error == ETIMEDOUT ? thrd_timedout : thrd_error;
}

pthread_mutex_t* Twin(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* Twin(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

struct ThreadStart {
  thrd_start_t function;
  void* argument;
};

void* RunThread(void* owned_start) {
  const ThreadStart start = *std::unique_ptr<ThreadStart>(static_cast<ThreadStart*>(owned_start));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pthread's result is a pointer, and a C11 thread's an int.
  return reinterpret_cast<void*>(static_cast<intptr_t>(start.function(start.argument)));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's parameters have reserved names.
extern "C" {

int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  auto* start = new ThreadStart{function, argument};
  const int error = pthread_create(thread, nullptr, RunThread, start);
  if (error != 0) delete start;
  return ToC11(error);
}

int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int error = pthread_join(thread, &returned);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<intptr_t>(returned));
  return ToC11(error);
}

void call_once(once_flag* flag, void (*function)()) { pthread_once(reinterpret_cast<pthread_once_t*>(flag), function); }

int mtx_init(mtx_t* mutex, int type) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  if ((type & mtx_recursive) != 0) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  const int error = pthread_mutex_init(Twin(mutex), &attributes);
  pthread_mutexattr_destroy(&attributes);
  return ToC11(error);
}

int mtx_lock(mtx_t* mutex) { return ToC11(pthread_mutex_lock(Twin(mutex))); }
int mtx_unlock(mtx_t* mutex) { return ToC11(pthread_mutex_unlock(Twin(mutex))); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(Twin(mutex)); }

int cnd_init(cnd_t* condition) { return ToC11(pthread_cond_init(Twin(condition), nullptr)); }
int cnd_signal(cnd_t* condition) { return ToC11(pthread_cond_signal(Twin(condition))); }
int cnd_broadcast(cnd_t* condition) { return ToC11(pthread_cond_broadcast(Twin(condition))); }
int cnd_wait(cnd_t* condition, mtx_t* mutex) { return ToC11(pthread_cond_wait(Twin(condition), Twin(mutex))); }
void cnd_destroy(cnd_t* condition) { pthread_cond_destroy(Twin(condition)); }

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  return ToC11(pthread_cond_timedwait(Twin(condition), Twin(mutex), deadline));
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
