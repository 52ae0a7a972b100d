// What ends a search, or one attempt in it.
#include "diagnose/candidate.h"

bool search_goes_on(Search *search) {
    search->stopped |= clock_seconds() > search->deadline;
    search->found->cut_short |= search->stopped;
    return !search->stopped && search->spent < search->limit;
}

bool search_progress(Search *search) {
    enum { STEPS = 100 };
    return scope_progress(search->scope, "looking for the cause",
                          (size_t)(STEPS * fmin(search->spent / search->budget, 1)), STEPS);
}

bool end_attempt(Search *search, Scope *scratch, bool ok) {
    scope_close(scratch);
    bool past_limit = !ok && error_is_limit(search->scope);
    search->found->cut_short |= past_limit;
    return ok || past_limit;
}
