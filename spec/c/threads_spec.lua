local hop = require "hop"
local scenarios = require "spec.support.scenarios"

describe("a C program with several threads", function()
  scenarios("spec/c/threads.c", {
    "gives_each_thread_its_own_context",
    "shares_a_context_under_a_lock",
    "takes_deleters_from_any_thread",
  }, {
    -- An installed HIP that finds no GPU leaks memory on the new thread that asked it.
    gives_each_thread_its_own_context = "HOP_DEVICE=" .. hop.device(),
  })
end)
