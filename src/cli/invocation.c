// Questions about what the command line says.
#include "cli/command.h"

#include "base/file.h"
#include "commands/overwrite.h"

bool option_given(const Invocation *invocation, const char *name) {
    for (size_t i = 0; i < invocation->given.count; i++)
        if (text_equal(invocation->given.items[i], name))
            return true;
    return false;
}

SubjectChoice invocation_choice(const Invocation *invocation, const char *node) {
    return (SubjectChoice){invocation->operands.items[0], invocation->case_name, node,
                           invocation->data};
}

bool invocation_reads(const Invocation *invocation, const char *path) {
    return words_name_file(&invocation->operands, path) ||
           words_name_file(&invocation->data.inputs, path) ||
           words_name_file(&invocation->data.expects, path) ||
           words_name_file(&invocation->program, path) ||
           (invocation->baseline && file_same(invocation->baseline, path)) ||
           (invocation->data.trace && file_same(invocation->data.trace, path)) ||
           (invocation->config && file_same(invocation->config, path));
}
