/* The members of `struct vector_unit` that product.c defines. */
#pragma once

#include "vector/vector.h"

__typeof__(*ptx_vector_unit->decode) OWN(decode);
__typeof__(*ptx_vector_unit->encode) OWN(encode);
__typeof__(*ptx_vector_unit->arrange) OWN(arrange);
__typeof__(*ptx_vector_unit->multiply) OWN(multiply);
__typeof__(*ptx_vector_unit->find_matrix_rows) OWN(find_matrix_rows);
