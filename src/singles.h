#include <R.h>
#include <R_ext/Rdynload.h>
#include <Rinternals.h>

SEXP new_singles(R_xlen_t length);
/* The raw vector that holds the singles of `x`, or NULL. */
SEXP singles_store(SEXP x);
void register_singles(DllInfo *library);
