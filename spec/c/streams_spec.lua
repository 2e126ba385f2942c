local host = require "spec.support.host"
local scenarios = require "spec.support.scenarios"

if not host.on_gpu then
  return
end

describe("a C program with streams of its own", function()
  local names = {
    "works_on_the_hosts_stream",
    "keeps_its_order_through_a_change_of_stream",
    "leaves_the_hosts_stream_when_it_ends",
    "waits_for_the_producer",
    "has_the_consumer_wait",
    "reuses_a_block_only_after_the_consumer",
  }
  if os.getenv "HOP_MOCK" then
    names[#names + 1] = "leaves_the_deleters_device_current"
    names[#names + 1] = "reports_a_failure_to_order"
  end
  scenarios("spec/c/streams.c", names, {
    reports_a_failure_to_order = "HOP_MOCK_FAIL=hipStreamWaitEvent:1-3",
  })
end)
