local scenarios = require "spec.support.scenarios"

describe("a C program linked with libhop", function()
  scenarios("spec/c/api.c", {
    "runs_an_op",
    "gives_two_results",
    "writes_to_out",
    "takes_numbers_and_lists",
    "refuses_with_a_message",
    "reports_a_bad_index_once",
    "keeps_contexts_apart",
    "moves_to_a_new_thread",
    "works_after_a_fork",
  })
end)
