#include "commands/subject_show.h"

#include "graph/ops/conv.h"

void write_subject(Writer *writer, const SurveyedCase *surveyed, const Subject *subject,
                   bool named) {
    const Case *test_case = &surveyed->test_case;
    const ConvProblem *problem = &subject->problem;
    Shape output = conv_output_shape(&problem->plan);
    Snippet attributes = conv_spec_text(&problem->spec), seeding = subject_seeding_text(subject);
    writer_styled(writer, STYLE_BOLD, "%s %s", subject->node->op, subject->node->name);
    writer_line(writer, " in %s%s%s", test_case->path, *test_case->name ? "  " : "",
                test_case->name);
    if (!named && surveyed->survey.site_count > 1)
        writer_line(writer, "  conv %td of %zu; --node picks another",
                    subject->site - surveyed->survey.sites + 1, surveyed->survey.site_count);
    writer_add(writer, "  X %s, W %s", shape_text(&problem->x.shape).text,
               shape_text(&problem->w.shape).text);
    if (problem->has_bias)
        writer_add(writer, ", B %s", shape_text(&problem->b.shape).text);
    writer_line(writer, " → Y %s%s%s", shape_text(&output).text, *attributes.text ? "; " : "",
                attributes.text);
    if (*seeding.text)
        writer_line(writer, "  %s.", seeding.text);
    if (!conv_is_bare(operator_find(subject->node)))
        writer_line(writer, "  Values are real numbers, before the node rounds or activates them.");
}

json_t *json_of_subject(const SurveyedCase *surveyed, const Subject *subject) {
    const char *seeded[3];
    size_t count = 0;
    if (subject->seeded_x)
        seeded[count++] = "x";
    if (subject->seeded_w)
        seeded[count++] = "w";
    if (subject->seeded_b)
        seeded[count++] = "b";
    Shape output = conv_output_shape(&subject->problem.plan);
    return json_pack("{si so so so so so so}", "schema", JSON_SCHEMA_VERSION, "path",
                     json_of_text(surveyed->test_case.path), "name",
                     json_of_text(surveyed->test_case.name), "node",
                     json_of_text(subject->node->name), "op", json_of_text(subject->node->op),
                     "seeded", json_of_texts(seeded, count), "shape", json_of_shape(&output));
}
