/* Lets Python read and fill R's vectors in place. python/kappavelo/rbridge/ is the other side. */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "singles.h"

/* The address, the type there, and the vector that must stay alive while Python uses it. */
static SEXP vector_address(SEXP x) {
    SEXP store = singles_store(x);
    int is_single = !isNull(store), is_real = TYPEOF(x) == REALSXP;
    const void *data = is_single ? RAW(store) : is_real ? (const void *) REAL_RO(x) : (const void *) INTEGER_RO(x);
    char text[32];
    snprintf(text, sizeof text, "%" PRIxPTR, (uintptr_t) data);
    const char *names[] = {"address", "type", "owner", ""};
    SEXP found = PROTECT(mkNamed(VECSXP, names));
    SET_VECTOR_ELT(found, 0, mkString(text));
    SET_VECTOR_ELT(found, 1, mkString(is_single ? "single" : is_real ? "double" : "integer"));
    SET_VECTOR_ELT(found, 2, store);
    UNPROTECT(1);
    return found;
}

/* Not zeroed, unlike numeric(n): Python writes every element. */
static SEXP blank_vector(SEXP type, SEXP length) {
    const char *name = CHAR(asChar(type));
    R_xlen_t n = (R_xlen_t) asReal(length);
    if (!strcmp(name, "single")) return new_singles(n);
    return allocVector(strcmp(name, "integer") ? REALSXP : INTSXP, n);
}

static const R_CallMethodDef routines[] = {
    {"vector_address", (DL_FUNC) &vector_address, 1},
    {"blank_vector", (DL_FUNC) &blank_vector, 2},
    {NULL, NULL, 0}
};

void R_init_kappaVelo(DllInfo *library) {
    R_registerRoutines(library, NULL, routines, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
    register_singles(library);
}
