/* The command `verify`, and --verify for the commands that rewrite a model. */
#ifndef CLI_VERIFY_H
#define CLI_VERIFY_H

#include "cli.h"

/* clang-format off */
#define VERIFY_OPTIONS \
    {"--input", "[NAME=]FILE", "feed this .npy, .npz or .pb, not generated values", .repeats = true}, \
    {"--samples", "DIR", "compare on each .npz or .npy file of this folder"}, \
    {"--size", "DIM=N[,N]...", "the sizes to try for a symbolic dim", .repeats = true}, \
    {"--seed", "N", "for the generated inputs (default 0)"}, \
    {"--trials", "N", "how many sets of inputs to try (default 3)"}, \
    {"--tolerance", "X", "the error allowed, relative to the size of an output"}, \
    {"--outliers", "SHARE", "the share of an output's elements that may differ (default 0)"}, \
    {"--runtime", "PATH", "ONNX Runtime's library, or a folder or environment that has it"}

#define VERIFY_FLAGS \
    {"--verify", NULL, "write only if ONNX Runtime gives the same answers as for IN"}, \
    {"--allow-partial", NULL, "write even if some steps cannot be verified"}, \
    VERIFY_OPTIONS
/* clang-format on */

/* verify_options.c. Reads the options and loads the runtime; without --verify, `out` is NULL and
 * the runtime is only offered to the passes. Free it after a failure too. */
exit_status open_verifier(osg_verifier **out, cli *c);
exit_status check_option(cli *c, osg_status status); /* cli_check, but a bad argument is usage */

/* verify.c. Takes what an osg_verify function gave. */
exit_status print_verification(cli *c, const osg_verification *v, osg_status status);

#endif
