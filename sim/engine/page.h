/* Memory of one size, for what the checks note. Some is kept between launches, as the host's page faults cost more. */
#pragma once

enum { NOTES_PAGE_SIZE = 5 << 10 };

/* It is not zeroed. */
void *ptx_take_page(void);
void ptx_give_page(void *page);
