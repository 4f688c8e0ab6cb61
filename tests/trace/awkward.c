/* For timeline.py: a stream and a range whose names have quotes, a newline, a format and bytes that are not UTF-8. */
#include "example.h"

int main(void)
{
    const char *awkward = "a \"b\"\n\\ %s%n \t\xc3\xa9\xff\xed\xa0\x80";
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    check(gpuc_trace_start(NULL)); /* under GPUC_TRACE, this and the stop do nothing */
    check(gpuc_trace_stop());
    check(gpuc_trace_push(awkward));
    zeros(context, stream, 4);
    check(gpuc_label_set(stream.id, awkward));
    check(gpuc_trace_pop());
    check(gpuc_stream_sync(stream));
    return 0;
}
