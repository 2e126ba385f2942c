local scenarios = require "spec.support.scenarios"

describe("a C program that lends its memory", function()
  scenarios("spec/c/wrap.c", {
    "shares_memory_until_the_last_view_goes",
    "calls_back_after_the_context_has_gone",
    "never_writes_what_is_read_only",
    "revokes_after_queued_work",
    "sees_overlap_between_two_loans",
    "keeps_every_view_out_of_the_gaps",
    "refuses_a_bad_loan_and_keeps_nothing",
  })
end)

describe("a script that is lent memory", function()
  scenarios("spec/c/lender.c", {
    "cannot_write_what_is_read_only",
    "finds_a_revoked_tensor_freed_everywhere",
    "has_a_pullback_notice_a_write_through_another_loan",
    "survives_a_revoking_in_the_middle_of_a_trace",
    "sees_nothing_in_the_gaps",
    "stays_between_the_first_byte_and_the_last",
  })
end)
