local host = require "spec.support.host"

describe("a C program linked with libhop", function()
  local QUIET_SUCCESS = { status = 0, stdout = "", stderr = "" }
  local program

  lazy_setup(function()
    program = host.c_program "spec/c/api.c"
  end)

  lazy_teardown(function()
    os.remove(program)
  end)

  for _, scenario in ipairs({
    "runs_an_op",
    "gives_two_results",
    "writes_to_out",
    "refuses_with_a_message",
    "reports_a_bad_index_once",
    "keeps_contexts_apart",
    "moves_to_a_new_thread",
    "works_after_a_fork",
  }) do
    it((scenario:gsub("_", " ")), function()
      assert.same(QUIET_SUCCESS, host.run(program .. " " .. scenario))
    end)
  end
end)
