/* The life of the simulator's objects. */
#include "sim.h"

static struct object *newest;

void *sim_new(size_t size, CUcontext context)
{
    struct object *object = ptx_zeroed(1, size);
    *object =
        (struct object){.alive = true, .context = context, .context_id = context ? context->id : 0, .older = newest};
    if (newest)
        newest->newer = object;
    return newest = object;
}

void sim_delete(void *pointer)
{
    struct object *object = pointer;
    *(object->newer ? &object->newer->older : &newest) = object->older;
    if (object->older)
        object->older->newer = object->newer;
    free(object);
}

bool sim_is_alive(const void *pointer)
{
    const struct object *object = pointer;
    return object->alive &&
           (!object->context || (object->context->object.alive && object->context->id == object->context_id));
}

CUresult sim_check_alive(const void *pointer)
{
    const struct object *object = pointer;
    CHECK(object, CUDA_ERROR_INVALID_HANDLE);
    REFUSE_IF(!object->alive, CUDA_ERROR_INVALID_HANDLE, "an object was used after it was destroyed");
    REFUSE_IF(!sim_is_alive(object), CUDA_ERROR_CONTEXT_IS_DESTROYED,
              "an object was used after its context was destroyed");
    return CUDA_SUCCESS;
}

CUresult sim_use(const void *pointer)
{
    const struct object *object = pointer;
    TRY(sim_check_alive(object));
    return object->context ? object->context->fault : CUDA_SUCCESS;
}

size_t sim_live_objects(void)
{
    pthread_mutex_lock(&sim_lock);
    size_t count = sim_misuse_count;
    for (const struct object *object = newest; object; object = object->older)
        count += sim_is_alive(object) && !object->implicit;
    pthread_mutex_unlock(&sim_lock);
    return count;
}
