local host = require "spec.support.host"

if not host.on_gpu then
  return
end

describe("a C program that uses a GPU", function()
  local program
  local QUIET_SUCCESS = { status = 0, stdout = "", stderr = "" }

  lazy_setup(function()
    program = os.tmpname()
    local compile = "${CC:-cc} -std=c11 -Wall -Wextra -Werror -pthread -Isrc spec/gpu/threads.c"
      .. " -o %s -L%s -lhop -Wl,-rpath,$(realpath %s) $LDFLAGS"
    assert.same(QUIET_SUCCESS, host.run(compile:format(program, host.build, host.build)))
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
