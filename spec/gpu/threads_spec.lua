local host = require "spec.support.host"

if not host.on_gpu then
  return
end

describe("a C program that uses a GPU", function()
  local QUIET_SUCCESS = { status = 0, stdout = "", stderr = "" }
  local program

  lazy_setup(function()
    program = host.c_program "spec/gpu/threads.c"
  end)

  lazy_teardown(function()
    os.remove(program)
  end)

  for _, scenario in ipairs({
    "hands_a_context_from_thread_to_thread",
    "starts_on_several_threads_at_once",
    "refuses_a_forked_child_and_serves_its_parent",
  }) do
    it((scenario:gsub("_", " ")), function()
      assert.same(QUIET_SUCCESS, host.run(program .. " " .. scenario))
    end)
  end
end)
