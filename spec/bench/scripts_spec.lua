local host = require "spec.support.host"

describe("miopen.lua #hopsh", function()
  local function run(arguments)
    return host.run(host.hopsh .. " scripts/bench/miopen.lua " .. arguments)
  end

  local function run_table(rows, arguments)
    local path = host.temporary_file("op,direction,dtype,shape\n" .. rows)
    finally(function()
      os.remove(path)
    end)
    return run(("--cases %s %s"):format(path, arguments or ""))
  end

  it("verifies and times the rows that are chosen", function()
    local ran = run "--ops trace --dtype float16 --rows 0-2 10-12 --every 2 --verbose"
    assert.equal(0, ran.status)
    assert.matches("row 0: .*row 2: .*row 11: trace bwd float16 %[98, 4%]: verified", ran.stdout)
    assert.matches("\ntrace fwd +[%d.]+ +[%d.]+\n", ran.stdout)
    assert.matches("\n3 verified against .*, 0 failed\n$", ran.stdout)
  end)

  it("runs the small rows of the varied table", function()
    local ran = run(
      "--cases scripts/bench/cases/varied.csv --max-mb 0.05" .. (host.quick and " --every 9" or "")
    )
    assert.equal(0, ran.status, ran.stdout)
    assert.matches("\n%d+ not run, over 0.05 MB", ran.stdout)
  end)

  it("goes on after a row that fails, and then exits with 1", function()
    local ran = run_table "trace,fwd,float32,3\ntrace,fwd,float32,3 3\n"
    assert.equal(1, ran.status)
    assert.matches("FAILED row 0: trace fwd float32 %[3%]: trace: ", ran.stdout)
    assert.matches("\n1 verified against .*, 1 failed", ran.stdout)
  end)

  it("does not call a row verified that was too large for the reference", function()
    local ran = host.run(
      host.hopsh .. " --device cpu scripts/bench/miopen.lua --rows 0-1 --reference-limit 200"
    )
    assert.matches("\n1 verified .*\n1 timed but not verified", ran.stdout)
  end)

  it("names the file and the line of a bad table", function()
    local ran = run_table "trace,fwd,float33,3 3\n"
    assert.equal(1, ran.status)
    assert.matches("^/.*: line 2: dtype must be .* got 'float33'", ran.stderr)
  end)

  it("fails if no row matches", function()
    assert.same({ status = 1, stdout = "", stderr = "no row matches\n" }, run "--rows 455")
  end)

  it("exits with 2 on bad usage", function()
    for _, arguments in ipairs({ "--fast", "--every 0", "--rows x", "--ops sum", "--max-mb -1" }) do
      assert.equal(2, run(arguments).status, arguments)
    end
  end)
end)

describe("benchmark_sweep.lua #hopsh", function()
  it("times each way at each length", function()
    local ran = host.run(host.hopsh .. " --device cpu scripts/examples/benchmark_sweep.lua 4096")
    assert.equal(0, ran.status, ran.stderr)
    assert.equal(6, select(2, ran.stdout:gsub("\n%d+ x %d+ +%a+ +[%d.]+ ", "")))
  end)
end)
