-- What the commands say of an op's kernels: those that did not run, and those that they simulate.
local Folder = require "spec.support.folder"
local host = require "spec.support.host"

-- The ops begin at line 14.
local PRELUDE = [[
local function same(x) return x:clone() end
local function entry(source)
  local function launch(x) return math.ceil(x:numel() / 64), 64 end
  local k = hop.kernel { name = "k", args = { "in x", "out y" }, source = source, launch = launch }
  local function call(x) return k(x, x.shape) end
  return { forward = call, backward = call }
end
local function define(name, ...)
  hop.op { name = name, inputs = { "x" }, forward = same, backward = same, reference = same,
    dtypes = { "float32" }, domain = { 1, 2 }, samples = { { x = { 1 } } }, kernels = { ... } }
end


]]
local SOUND = 'define("sound", entry "y[thread_index()] = x[thread_index()];")\n'
local JUNK = 'define("junk", entry [[\n  this is not C++;\n]])\n'
local IN_LUA = [[
local function has_seven_axes(x) return x.ndim == 7 end
define("picky", { forward = same, applicable = has_seven_axes }, { forward = same })
]]

describe("hopsh check, on an op with kernels, #hopsh", function()
  local folder = Folder.between(before_each, after_each)

  local function run(ops, words, prefix)
    local path = folder:write("my ops.lua", PRELUDE .. ops)
    return host.run(
      ("%s %s %s --load %s"):format(prefix or "", host.hopsh, words, host.quote(path))
    )
  end

  it("names on the CPU those that did not run", function()
    local result = run(IN_LUA, "check --device cpu")
    assert.equal(0, result.status)
    assert.matches("kernels[1].forward did not run: no case reached it\n", result.stdout, 1, true)
    assert.matches("kernels%[2%].forward did not run\n.*add %-%-simulate", result.stdout)
  end)

  it("refuses options that do not go with --simulate", function()
    for words, message in pairs({
      ["--wave 32"] = "--wave needs --simulate",
      ["--simulate --device cpu"] = "leave --device out",
      ["--simulate --wave 16"] = "must be one of",
    }) do
      local result = run(IN_LUA, "check " .. words)
      assert.equal(2, result.status)
      assert.matches(message, result.stderr, 1, true)
    end
  end)

  it("says where it looked for the test runtime", function()
    local result = run(IN_LUA, "check --simulate", "HOP_TEST_RUNTIME=" .. folder:path "none")
    assert.equal(1, result.status)
    assert.matches("the test runtime is not in .*none; set HOP_TEST_RUNTIME", result.stderr)
  end)

  it("says which package the test runtime lacks", function()
    host.run("chmod +x " .. folder:write("g++", "#!/bin/sh\nexit 127\n"))
    local prefix = ('HOP_MOCK_CACHE=%s PATH=%s:"$PATH"'):format(folder:path "cache", folder:path "")
    local result = run(IN_LUA, "check --simulate", prefix)
    assert.equal(1, result.status)
    assert.matches("^test runtime: install these packages[^\n]*: g%+%+[^\n]*\n$", result.stderr)
  end)

  if host.on_gpu then
    it("fails on a GPU for one that no case reached, unless cases were left out", function()
      local result = run(IN_LUA, "check --jobs 2")
      assert.equal(1, result.status)
      assert.matches("FAILED: kernels[1].forward did not run: no case", result.stdout, 1, true)
      assert.is_nil(result.stdout:find("kernels[2]", 1, true))
      assert.equal(0, run(IN_LUA, "check --jobs 1 --layout contiguous").status)
    end)
  end

  -- The rest need the test runtime's packages, and choose their own wave size.
  if os.getenv "HOP_MOCK" ~= "checked" or os.getenv "HOP_MOCK_WAVE" ~= "64" then
    return
  end

  it("compiles on the CPU those that did not run", function()
    local result = run(SOUND .. JUNK, "check --device cpu --layout contiguous")
    assert.equal(1, result.status)
    assert.matches(
      "kernels[1].backward did not run: k compiles with hipRTC",
      result.stdout,
      1,
      true
    )
    assert.matches(
      "\njunk +FAILED: kernels%[1%].forward does not compile.*ops.lua:16:",
      result.stdout
    )
  end)

  it("has g++ for a compiler of last resort", function()
    local code = [[
      local compile = require("hop.check.test_runtime").compile
      print(compile "__global__ void f(int *y) { y[threadIdx.y] = warpSize; }")
      print(compile "__global__ void f(int *y) { y[0] = no_such_name; }")]]
    assert.matches("^true.*\nfalse.*no_such_name", host.run_lua(code).stdout)
  end)

  it("simulates both wave sizes, and reports faults at the user's lines", function()
    local result = run(SOUND .. [=[
define("races", entry [[
  __shared__ float tile[64];
  tile[threadIdx.x] = 1;
  y[thread_index()] = tile[63 - threadIdx.x];
]])
define("strays", entry [[
  if (threadIdx.x == 0) y[0] = x.address(0)[1];
]])
define("narrow", entry [[
  if (threadIdx.x < 32) wave_sum(1.f);
  y[thread_index()] = x[thread_index()];
]])]=], "check --simulate --layout contiguous --jobs 1")
    assert.same({ 1, "" }, { result.status, result.stderr })
    local at_32, at_64 = result.stdout:match "wave size 32, seed(.*)wave size 64, seed(.*)"
    for _, report in ipairs({ at_32, at_64 }) do
      assert.matches("\nsound +ok", report)
      local here, there =
        report:match "\nraces +FAILED: %S+ ops.lua:(%d+): threads[^\n]*race.-:(%d+): note"
      assert.equal(17 + 18, here + there)
      assert.matches(
        "ops.lua:21: 4 bytes are outside device memory, at byte 4 of an allocation of 4",
        report
      )
      assert.matches('assert(check.sample("strays", sample, settings))', report, 1, true)
    end
    assert.matches("\nnarrow +ok", at_32)
    assert.matches("\nnarrow +FAILED: %S+ ops.lua:24: only part of a wave", at_64)
  end)

  it("reports a fault in an existing kernel at the line of the file that it includes", function()
    folder:write("last.h", "// One too far.\n__device__ void set(float *y, int n) { y[n] = 0; }\n")
    folder:write("k.hip", '#include "last.h"\n__global__ void k(float *y, int n) { set(y, n); }\n')
    local ops = [[
      local function launch() return 1, 1 end
      local args = { "inout y", "int n" }
      local k = hop.kernel { file = "k.hip", entry = "k", args = args, launch = launch }
      define("strays", { forward = function(x) return k(x:clone(), x:numel()) end })]]
    local result = run(ops, "check --simulate --wave 32 --layout contiguous --jobs 1")
    assert.matches(
      "\nstrays +FAILED: %S*last.h:2: 4 bytes are outside device memory",
      result.stdout
    )
  end)

  it("simulates gradients too", function()
    local result = run(SOUND, "gradcheck --simulate --wave 32 --layout contiguous --jobs 1")
    assert.equal(0, result.status, result.stdout .. result.stderr)
    assert.matches(
      "^gradcheck on the test runtime, wave size 32[^\n]*\nsound +ok[^\n]*\n1 passed",
      result.stdout
    )
  end)
end)
