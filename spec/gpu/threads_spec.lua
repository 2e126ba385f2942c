local host = require "spec.support.host"
local scenarios = require "spec.support.scenarios"

if not host.on_gpu then
  return
end

describe("a C program that uses a GPU", function()
  scenarios("spec/gpu/threads.c", {
    "hands_a_context_from_thread_to_thread",
    "starts_on_several_threads_at_once",
    "refuses_a_forked_child_and_serves_its_parent",
  })
end)
