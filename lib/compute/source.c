/* Getting the bytes of an image or a text into memory of our own. */
#include "base/object.h"
#include "compute/image.h"

#include <errno.h>
#include <fcntl.h>
#include <gpuc/module.h>
#include <string.h>
#include <sys/stat.h>

/* Room for an image and the NUL that PTX needs. */
static gpuc_status allocate_image(size_t size, const char *name, char **data)
{
    CHECK(size <= GPUC_MAX_IMAGE_SIZE, GPUC_ERROR_LIMIT, "%s has %zu bytes, and the limit is %zu", name, size,
          GPUC_MAX_IMAGE_SIZE);
    ALLOCATE(*data, size + 1);
    return GPUC_OK;
}

gpuc_status gp_image_copy(const void *source, size_t size, const char *name, char **data)
{
    TRY(allocate_image(size, name, data));
    memcpy(*data, source, size);
    return GPUC_OK;
}

static gpuc_status read_file(const char *path, char **data, size_t *size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block the open */
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return gp_report_errno("cannot open %s", path);
    BAD_IMAGE_UNLESS(!S_ISDIR(file.st_mode), "%s is a folder, not a file", path);
    BAD_IMAGE_UNLESS(S_ISREG(file.st_mode), "%s is not a regular file; read it, and pass the bytes", path);
    TRY(allocate_image(file.st_size, path, data));
    for (*size = 0; *size < (size_t)file.st_size;) {
        ssize_t count = read(fd, *data + *size, file.st_size - *size);
        if (count == 0)
            break;
        if (count > 0)
            *size += count;
        else if (errno != EINTR)
            return gp_report_errno("cannot read %s", path);
    }
    return GPUC_OK;
}

gpuc_status gp_source_read(const gpuc_source *source, const char *name, char **data, size_t *size)
{
    REQUIRE(source->data || source->name, "%s has neither data nor the name of a file", name);
    *size = source->size;
    return source->data ? gp_image_copy(source->data, *size, name, data) : read_file(source->name, data, size);
}

gpuc_status gp_text_check(char *text, size_t size, const char *name, const char *expected, char **start)
{
    BAD_IMAGE_UNLESS(strncmp(text, "\xff\xfe", 2) != 0 && strncmp(text, "\xfe\xff", 2) != 0,
                     "%s is UTF-16 text; save it as UTF-8 or ASCII", name);
    while (size && text[size - 1] == '\0')
        size--;
    BAD_IMAGE_UNLESS(strlen(text) == size, "%s is not %s: it is binary data, with a NUL at offset %zu", name, expected,
                     strlen(text));
    *start = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    return GPUC_OK;
}
