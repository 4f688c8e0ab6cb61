#include "values.c" /* NOLINT(bugprone-suspicious-include) */
