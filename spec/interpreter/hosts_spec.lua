local host = require "spec.support.host"
local scenarios = require "spec.support.scenarios"

describe("a C program with an interpreter", function()
  scenarios("spec/interpreter/api.c", {
    "passes_values",
    "refuses_wrong_values",
    "reports_errors",
    "starts_errors_with_the_scripts_line",
    "calls_the_host",
    "registers_an_op",
    "attaches_to_a_state",
  })
end)

describe("a C program with tables and buffers", function()
  scenarios("spec/interpreter/tables.c", {
    "builds_tables",
    "reads_tables",
    "ends_any_walk",
    "keeps_tables_within_the_limit",
    "passes_tables_to_host_functions",
    "gives_the_error_value",
    "lends_for_one_run",
    "lends_inside_a_host_function",
    "says_when_a_loan_cannot_end",
  })
end)

describe("a C program with a sandbox", function()
  scenarios("spec/interpreter/sandbox.c", {
    "goes_on_after_each_limit",
    "stops_inside_long_ops",
    "gives_statuses_when_lua_is_full",
    "keeps_the_clock_through_host_functions",
    "shows_only_the_bytes_given",
    "is_cancelled_by_another_thread",
    "cancels_ops_outside_a_sandbox",
    "runs_one_in_each_thread",
  })
end)

describe("the example", function()
  local function output_of(source)
    local program = host.c_program(source)
    local result = host.run(program)
    os.remove(program)
    assert.same({ 0, "" }, { result.status, result.stderr })
    return result.stdout
  end

  it("embed.c calls a function, in 30 lines", function()
    assert.equal("spread: 4\n", output_of "examples/embed.c")
    assert.is_true(tonumber(host.run("wc -l <examples/embed.c").stdout) <= 30)
  end)

  it("that opens docs/embedding.md prints what it says", function()
    local folder = require("spec.support.folder").new()
    finally(function()
      folder:remove()
    end)
    folder:write("first.c", host.run("cat docs/embedding.md").stdout:match "```c\n(.-)```")
    assert.equal("1.5 9\n", output_of(folder:path "first.c"))
  end)

  it("frames.c filters each frame", function()
    local expected = "9900 frames doubled, 900 of them clipped, 100 black\n"
    assert.equal(expected, output_of "examples/frames.c")
  end)

  it("kernel.c passes its kernels", function()
    assert.equal(2, select(2, output_of("examples/kernel.c"):gsub("gradients agree\n", "")))
  end)

  it("kernel.c fails a wrong backward", function()
    local folder = require("spec.support.folder").new()
    finally(function()
      folder:remove()
    end)
    local source = host.run("cat examples/kernel.c").stdout
    folder:write("wrong.c", (source:gsub("expf%(%-beta %* x", "expf(beta * x")))
    local program = host.c_program(folder:path "wrong.c")
    local result = host.run(program)
    os.remove(program)
    assert.equal(1, result.status)
    assert.matches("gradcheck", result.stderr)
  end)
end)
