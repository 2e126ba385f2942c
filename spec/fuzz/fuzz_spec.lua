local Folder = require "spec.support.folder"
local confined = require "spec.fuzz.confined"
local host = require "spec.support.host"

---What the script printed. It must succeed.
local function run(script, count)
  local result, last_input =
    confined(('assert(loadfile "spec/fuzz/%s")("%d")'):format(script, count))
  local report = "%s\n%s\nThe last input was %q"
  assert(result.status == 0, report:format(result.stdout, result.stderr:sub(-4000), last_input))
  return result.stdout
end

describe("changed input", function()
  it("gives each parser a result that is right, or an error of hop's own", function()
    local count, parsers = host.quick and 200 or 600, 0
    for accepted in run("run.lua", count):gmatch(count .. " tried, +(%d+) accepted") do
      assert.is_true(tonumber(accepted) > count / 40)
      parsers = parsers + 1
    end
    assert.is_true(parsers >= 5)
  end)
end)

describe("any value in any argument", function()
  it("gives a result or an error", function()
    local output = run("calls.lua", host.quick and 10 or 35)
    local functions, reached = output:match "(%d+) functions, of which (%d+) accepted"
    assert.is_true(tonumber(functions) > 200 and reached / functions > 0.85, output)
  end)
end)

describe("any length, count or index in any op #hopsh", function()
  if host.quick then
    return -- it runs on the CPU alone
  end

  it("gives a result or an error, and keeps to a sandbox's limits", function()
    local program, folder = host.c_program "spec/fuzz/sandboxed.c", Folder.new()
    finally(function()
      os.remove(program)
      folder:remove()
    end)
    local command = 'ln -s "$PWD/spec" %s && cd %s && HOP_DEVICE=cpu OMP_NUM_THREADS=1 %s %s %d'
    local root, count = host.quote(folder.root), host.sanitized and 3 or 8
    local result = host.run(command:format(root, root, program, "spec/fuzz/sizes.lua", count))
    local report = result.stdout .. result.stderr .. folder:run "head -n 1 last-call || true"
    assert(result.status == 0, report)
    local calls, refused = result.stdout:match "(%d+) calls, (%d+) refused"
    assert(tonumber(calls) > 150 * count and refused / calls < 0.7, report)
  end)
end)

describe("the judge of them all", function()
  local oracle = require "spec.fuzz.oracle"

  it("tells a refusal from an accident, a hang and a wrong result", function()
    local seconds = oracle.seconds
    finally(function()
      oracle.seconds = seconds
    end)
    oracle.seconds = 0.2
    assert.same({ nil, "refused" }, { oracle.judge(error, "refused", 0) })
    assert.matches("it raises", (oracle.judge(require("hop.array").count, nil)))
    assert.equal("wrong", (oracle.judge(oracle.insist, false, "wrong")))
    local function slow()
      local began = os.clock()
      repeat
      until os.clock() - began > 0.3
    end
    assert.equal("it hangs", (oracle.judge(slow)))
  end)
end)
