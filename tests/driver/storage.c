/* A library with as much static thread-local storage as a sanitizer's. The test also uses it as a decoy. */
static _Thread_local char storage[1 << 16] __attribute__((tls_model("initial-exec")));

__attribute__((visibility("default"))) int use_storage(void);

int use_storage(void)
{
    return ++*(volatile char *)storage;
}
