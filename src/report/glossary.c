#include "report/glossary.h"

#include "base/text.h"

const GlossaryEntry GLOSSARY[] = {
    {ENTRY_OF_VERDICT, "pass",
     "Every expected output agrees with what the model gives, within rounding.",
     "Nothing; the exit status is 0. --blind-spots lists the mistakes that this data could not "
     "reveal."},
    {ENTRY_OF_VERDICT, "valid",
     "The convs obey the specification. There were no expected outputs, so no values were "
     "compared.",
     "The exit status is 0. Save an input and an output beside the model, and use "
     "--require-outputs in CI."},
    {ENTRY_OF_VERDICT, "skipped", "The model has no convolution.",
     "--all checks it anyway. The exit status is 0, but 3 if every case is skipped."},
    {ENTRY_OF_VERDICT, "fail",
     "An expected output, or a runtime's, differs in shape or value from what the model gives.",
     "The exit status is 1. The mistake may be on either side; `convcheck help CAUSE` explains the "
     "cause that is named."},
    {ENTRY_OF_VERDICT, "invalid", "A node breaks the ONNX specification.",
     "The exit status is 1. Correct the node that is named, or export the model again."},
    {ENTRY_OF_VERDICT, "error",
     "A file is unreadable or past a limit, or its data does not fit the model.",
     "The exit status is 2. The message names the file, and the option that lifts a limit."},
    {ENTRY_OF_VERDICT, "unchecked",
     "The outputs could not be judged, would prove nothing, or are missing where they are "
     "required.",
     "The exit status is 3, since this is no pass. The message says what stands in the way."},

    {ENTRY_OF_FINDING, "unexplained",
     "An output differs from what the model gives, for no known cause.",
     "Give tensors from inside the other side's run with --trace, to find where the two sides "
     "part."},
    {ENTRY_OF_FINDING, "divergence",
     "The model and a trace, or two models, part at this node, for no known cause.",
     "Look for the mistake in the stretch of nodes that is named. --layers shows the errors around "
     "it."},
    {ENTRY_OF_FINDING, "seeded-inputs",
     "Two models were compared on random values, which may say less than real ones.",
     "Give real inputs with --input."},
    {ENTRY_OF_FINDING, "first-divergence",
     "This node's output is the first of the expected tensors to differ.",
     "Look for the mistake between it and the expected tensors before it."},
    {ENTRY_OF_FINDING, "search-cut-short",
     "The search for a cause stopped before it had tried everything.",
     "The case fails all the same. Raise the limit that the message names, or give tensors from "
     "inside the graph."},
    {ENTRY_OF_FINDING, "invalid-node", "This node breaks the rule that the message names.",
     "Correct the node, or export the model again. No values are compared until then."},
    {ENTRY_OF_FINDING, "output-left-out",
     "An expected output proves nothing, but the others vouch for every conv.",
     "To judge the nodes that only it depends on, give a trace."},
    {ENTRY_OF_FINDING, "only-validated",
     "No expected tensor depends on this conv, so its values were not compared.",
     "Give an output that depends on it."},
    {ENTRY_OF_FINDING, "not-caught", "A case could not detect a cause that it lists under catches.",
     "Choose values that the mistake would change, or take the cause off the list."},
    {ENTRY_OF_FINDING, "unused-data",
     "These tensor files or arrays are neither inputs nor outputs of a case.",
     "Nothing, if they are something else. Otherwise rename them, or give them with --input and "
     "--expect."},
    {ENTRY_OF_FINDING, "runtime-refused", "The runtime does not support a valid node.",
     "The case is unchecked. `convcheck fix` can rewrite some such nodes."},
    {ENTRY_OF_FINDING, "runtime-error", "The runtime reported an error on a valid node.",
     "--keep DIR writes a small case to send to its makers."},
    {ENTRY_OF_FINDING, "runtime-crash", "The runtime crashed on a valid node.",
     "--keep DIR writes a small case to send to its makers."},
    {ENTRY_OF_FINDING, "runtime-hang", "The runtime did not answer in time.",
     "Raise --timeout if it is only slow."},
    {ENTRY_OF_FINDING, "runtime-garbled", "The adapter's answer could not be read.",
     "Make sure that nothing else in the adapter writes to standard output."},
    {0},
};

const GlossaryEntry *glossary_find(const char *id) {
    for (const GlossaryEntry *entry = GLOSSARY; entry->id; entry++)
        if (text_equal(entry->id, id))
            return entry;
    return NULL;
}
