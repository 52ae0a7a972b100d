// What each verdict means, and each finding that is no warning. Causes and warnings have their own
// tables.
#ifndef CONVCHECK_REPORT_GLOSSARY_H
#define CONVCHECK_REPORT_GLOSSARY_H

typedef enum { ENTRY_OF_VERDICT, ENTRY_OF_FINDING } GlossaryKind;

typedef struct {
    GlossaryKind kind;
    const char *id, *meaning, *advice;
} GlossaryEntry;

// Ends with an entry without an id.
extern const GlossaryEntry GLOSSARY[];

const GlossaryEntry *glossary_find(const char *id);

#endif
