#include "engine/page.h"

#include "ptx/storage.h"

#include <stdlib.h>

enum { MOST_KEPT = (32 << 20) / NOTES_PAGE_SIZE };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *kept[MOST_KEPT];
static size_t count;

void *ptx_take_page(void)
{
    pthread_mutex_lock(&lock);
    void *page = count ? kept[--count] : NULL;
    pthread_mutex_unlock(&lock);
    return page ? page : ptx_resize(NULL, NOTES_PAGE_SIZE);
}

void ptx_give_page(void *page)
{
    if (!page)
        return;
    pthread_mutex_lock(&lock);
    bool is_kept = count < MOST_KEPT;
    if (is_kept)
        kept[count++] = page;
    pthread_mutex_unlock(&lock);
    if (!is_kept)
        free(page);
}
