local host = require "spec.support.host"

describe("a C program linked with libhop", function()
  local program = host.build .. "/api_spec"
  local QUIET_SUCCESS = { status = 0, stdout = "", stderr = "" }

  setup(function()
    local compile = "${CC:-cc} -std=c11 -Wall -Wextra -Werror -pedantic -pthread"
      .. " -Isrc spec/c/api.c -o %s -L%s -lhop '-Wl,-rpath,$ORIGIN' $LDFLAGS"
    assert.same(QUIET_SUCCESS, host.run(compile:format(program, host.build)))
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
