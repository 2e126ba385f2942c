-- Right ops must pass with no tolerance given, and each wrong one must fail for its own reason.
local Folder = require "spec.support.folder"
local host = require "spec.support.host"

local RIGHT, WRONG = "spec/check/right_ops.lua", "spec/check/wrong_ops.lua"

local function hopsh(arguments, ...)
  return host.run(("HOP_DEVICE=cpu %s %s"):format(host.hopsh, arguments:format(...)))
end

local function passes(arguments, ...)
  local result = hopsh(arguments, ...)
  assert(result.status == 0 and result.stderr == "", result.stdout .. result.stderr)
  assert.matches("\n[1-9]%d* passed, 0 failed\n$", result.stdout)
  return result.stdout
end

---The command fails with this complaint, and so does the script that it prints. Returns its sample.
local function fails(pattern, command, run)
  run = run or hopsh
  local result = run("%s", command)
  assert.equal(1, result.status, result.stdout .. result.stderr)
  local complaint = result.stdout:match "FAILED: ([^\n]*)"
  assert.matches(pattern, complaint)
  local path = host.temporary_file(result.stdout:match "\n\n(%-%- Run this.-\n)\n")
  local replay = run("%s", path)
  os.remove(path)
  assert.equal(1, replay.status)
  assert.matches(complaint, replay.stderr, 1, true)
  return load("return " .. result.stdout:match "local sample = ([^\n]*)")()
end

local function size_of(shape)
  return require("hop.array").count(shape)
end

-- These run on the CPU whatever the device, so a quick run on a slow one leaves them out.
local describe_on_cpu = host.quick and function() end or describe

describe_on_cpu("hopsh check #hopsh", function()
  it("passes built-in ops", function()
    assert.matches("\npad +ok, %d+ cases\nwhere +ok", passes "check pad where concat")
  end)

  it("passes right ops whose records say nothing of rounding", function()
    passes("check --load %s scale narrow_reference count_positive sum_of_fours outer", RIGHT)
    passes("check --load %s --dtype bfloat16 gelu logit threshold softmax layer_norm", RIGHT)
    passes("check --load %s --dtype float16 named_threshold standardize softplus self_power", RIGHT)
  end)

  it("passes right ops on axes of length 1, and at the far ends of a domain", function()
    passes("check --load %s --dtype float32 mean_and_spread add_to_rows scaled_norm", RIGHT)
  end)

  it("counts the cases that it leaves out, and says why", function()
    local report = passes("check --load %s --dtype float32 only_fours gelu logit", RIGHT)
    assert.matches("only_fours +ok, %d+ cases; left out 4 refused as the record declares", report)
    assert.matches("gelu +ok, %d+ cases; left out %d+ outside the domain", report)
    assert.matches("logit +ok, %d+ cases; left out %d+ with no defined result", report)
  end)

  it("says what a record can declare, or has declared", function()
    local report = hopsh("check --load %s one_block unstable maximum_from_a_floor", WRONG).stdout
    assert.matches("list one like it in the record's errors.*give its record a domain", report)
    assert.matches("within the record's domain, { -64, 64 }", report, 1, true)
  end)

  for _, fault in ipairs({
    { "off_by_one", "result 1: element", 4 },
    { "missed_tail", "result 1: element %[0%] is nan", 1 },
    { "missed_tail_beside_errors", "is nan", 1 },
    { "missed_tail_of_large", "is nan", 1 },
    { "ignored_strides", "result 1: element", 4 },
    { "wrong_count", "is 1, expected 2", 2 },
    { "narrow_sum", "result 1: element", 1500 },
    { "narrow_detour", "result 1: element", 1 },
    { "slightly_off", "result 1: element", 1 },
    { "wide_result", "dtype is float32, expected float16", 1 },
    { "stray_write", "x: storage element 15 changed from nan to 0", 1 },
    { "lenient", "the op accepted the call", 1 },
    { "wrong_side_of_a_jump", "is 0, expected 1", 3 },
    { "junk_at_an_edge", "is 0.5, expected 0", 2 },
    { "hidden_overflow", "is 0, expected 0.6", 2 },
    { "one_block", "too many threads", 1100 },
    { "unstable", "is %-?inf, expected %-?%d", 8 },
    { "maximum_from_a_floor", "is %-32, expected %-", 1 },
    { "one_pass_variance", "result 1: element", 24 },
    { "squeezes_too_much", "shape is %[%], expected %[1%]", 1 },
    { "crash_on_one_column", "no second column", 1 },
    { "unwritten_single_gradient", "is nan, or was never written", 1 },
    { "levels_off_early", "is %-?0.9765625, expected", 2 },
    { "unscaled_norm", "is inf, expected", 1 },
    { "backward_tail", "gradient of x: element %[0%] is nan", 1 },
    { "backward_strides", "gradient of x: element", 4 },
    { "backward_narrow_sum", "gradient of bias: element", 300 },
  }) do
    local name, pattern, most = table.unpack(fault)
    it("catches and shrinks " .. name, function()
      local sample = fails(pattern, ("check --load %s %s"):format(WRONG, name))
      assert.is_true(size_of(sample.x) <= most)
    end)
  end

  it("goes on after a failure, and says the same for the same seed", function()
    local command =
      "check --load %s --load %s slightly_off count_positive --dtype float32 --seed %d"
    local first = hopsh(command, WRONG, RIGHT, 5)
    assert.matches("\ncount_positive +ok.*\n1 passed, 1 failed\n$", first.stdout)
    assert.same(first, hopsh(command, WRONG, RIGHT, 5))
    local values = "values = %b{}"
    assert.not_equal(
      first.stdout:match(values),
      hopsh(command, WRONG, RIGHT, 6).stdout:match(values)
    )
  end)

  it("keeps to the dtypes and layouts that it is given, or tries them all", function()
    passes("check --load %s ignored_strides --layout contiguous --dtype float64", WRONG)
    local function count(options)
      return tonumber(passes("check isnan " .. options):match "(%d+) cases")
    end
    local combinations = #require("hop.dtypes").ALL * #require("hop.check.layouts").NAMES
    assert.equal(combinations * count "--full --dtype bool --layout flipped", count "--full")
  end)

  it("lists the ops", function()
    assert.matches("^[%l_\n]-amax\namin\n.*\nstack\n$", hopsh("check --list").stdout)
    assert.matches("^scale\n.*\nouter\n$", hopsh("check --list --load %s", RIGHT).stdout)
  end)
end)

describe_on_cpu("hopsh gradcheck #hopsh", function()
  it("passes built-in ops, to the second order too", function()
    assert.matches("\neq +skipped: it has no backward", passes "gradcheck maximum eq stack")
    passes "gradcheck log --order 2"
  end)

  it("passes right ops: with a domain, without float64, or with their own way at a tie", function()
    passes("gradcheck --load %s --dtype float32 logit outer first_max clamp standardize", RIGHT)
    passes("gradcheck --load %s --dtype float32 mean_and_spread", RIGHT)
  end)

  it("catches a wrong backward", function()
    local pattern = "is 2.01 from the backward, but 2 from differences"
    local sample =
      fails(pattern, ("gradcheck --dtype float64 --load %s wrong_backward"):format(WRONG))
    assert.equal(1, #sample.x.values)
  end)

  it("catches a backward that does not count ties, though no sample has one", function()
    local pattern = "is 2 from the backward, but 1 from differences"
    fails(pattern, ("gradcheck --dtype float64 --load %s wrong_ties"):format(WRONG))
  end)

  for name, pattern in pairs({
    uncapped_backward = "is 1 from the backward, but 0 from differences",
    nan_at_a_corner = "nan from the backward, but the slopes on its two sides are %-1 and 1",
    nan_at_ties = "nan from the backward, but 2 from differences",
  }) do
    it("catches " .. name, function()
      fails(pattern, ("gradcheck --dtype float64 --load %s %s"):format(WRONG, name))
    end)
  end

  it("catches a backward that ignores the strides of dy", function()
    fails("gradient of x: element", ("gradcheck --load %s backward_strides"):format(WRONG))
  end)

  it("catches a backward that is right only to the first order", function()
    local command = ("gradcheck --dtype float64 --load %s first_order_only"):format(WRONG)
    passes(command)
    fails("the gradient of input 1", command .. " --order 2")
  end)
end)

describe("a checking command #hopsh", function()
  local folder = Folder.between(setup, teardown)

  local function file_of(fields, name)
    local text = "local function same(x) return x:clone() end\n"
      .. "hop.op { name = 'mine', inputs = { 'x' }, forward = same, %s }"
    return host.quote(folder:write(name or "op.lua", text:format(fields)))
  end

  it("exits with 2 on bad usage", function()
    for arguments, pattern in pairs({
      ["check trce"] = 'no op "trce"; the ops are .*amax, amin, ',
      ["check pad_backward"] = "pad covers both",
      ["gradcheck ops.lua"] = "write %-%-load",
      ["check --frobnicate"] = "frobnicate.*Usage: hopsh check",
      ["check --seed 1.5"] = "1%.5",
      ["check --dtype half"] = "float16",
      ["check --jobs 0"] = "from 1 up",
      ["check --worker"] = "unknown option",
      ["check --order 2"] = "order",
      ["gradcheck --order 3"] = "order",
      ["check --device gpu:99"] = "gpu:99",
      ["check --load no/such.lua"] = "no/such.lua",
      ["check --load spec"] = "spec",
      ["check --load /dev/null"] = "defines no op",
    }) do
      local result = hopsh("%s", arguments)
      assert.same({ 2, "" }, { result.status, result.stdout }, arguments)
      assert.matches(pattern, result.stderr)
    end
  end)

  it("prints its help", function()
    for _, command in ipairs({ "check", "gradcheck", "bench", "driver" }) do
      local result = hopsh("%s --help", command)
      assert.same({ 0, "" }, { result.status, result.stderr })
      assert.matches("sage: hopsh " .. command, result.stdout)
    end
  end)

  it("exits with 1 when a file fails, or an op cannot be checked", function()
    local whole = "reference = same, samples = { { x = { 2 } } }"
    for _, case in ipairs({
      { "check", "samples = 1", "samples must be a table" },
      { "check", "domain = { 2, 1 }", "domain must be { low, high } with low below high" },
      { "check", "domain = { 0, 1, 2 }", "got { 0, 1, 2 }" },
      { "check", "samples = { { x = { 2 } } }", "has no reference" },
      { "check", "reference = same", "has no samples" },
      { "check", "reference = same, samples = { { x = { { 1, 2 } } } }", "constants or lists" },
      { "check", "reference = same, samples = { { x = { 1 << 32, 1 << 32 } } }", "at most 2%^24" },
      { "check", "reference = error, samples = { { x = { 2 } } }", "reference: " },
      { "check", "reference = tostring, samples = { { x = { 2 } } }", "must be a tensor" },
      { "check --dtype int32", whole, "nothing was checked" },
      { "gradcheck", whole, "nothing was checked" },
    }) do
      local result = hopsh("%s --load %s", case[1], file_of(case[2]))
      assert.equal(1, result.status, case[2])
      assert.matches(case[3], result.stdout .. result.stderr)
    end
  end)

  it("prints a script that keeps odd paths and options as they were", function()
    local path = file_of(
      [[options = { text = "", f = false, n = 0 },
      samples = { { x = { 2 }, text = "a\"\n\n]\0", f = math.abs, n = { -1 / 0, 0.1, 2.0 } } },
      reference = function(x, o)
        local is_kept = o.text == "a\"\n\n]\0" and o.f == math.abs and o.n ~= 0 and o.n[2] == 0.1
        return is_kept and o.n[1] == -1 / 0 and math.type(o.n[3]) == "float" and -x or x
      end]],
      'it\'s "odd" %s.lua'
    )
    local result = hopsh("check --load %s", path)
    local replay = hopsh(folder:write("again.lua", result.stdout:match "\n\n(%-%- Run this.-\n)\n"))
    assert.matches(result.stdout:match "FAILED: ([^\n]*)", replay.stderr, 1, true)
  end)

  if host.on_gpu then
    it("catches a kernel that writes past a result of its op's own making", function()
      local path = folder:write(
        "kernel.lua",
        [=[
        local copy = hop.kernel { name = "copy", args = { "in x", "out float32 y" }, source = [[
          Index i = thread_index();
          if (x.numel > 0 && i <= x.numel) y.address(0)[i] = x[i];
        ]] }
        hop.op {
          name = "copy", inputs = { "x" }, dtypes = { "float32" }, samples = { { x = { 64 } } },
          forward = function(x) return copy(x, hop.empty(x.shape)) end,
          reference = function(x) return x end,
        }]=]
      )
      fails(
        "stray write: at byte 4 of a tensor of 4 bytes",
        "check --load " .. path,
        function(_, words)
          return host.run(host.hopsh .. " " .. words)
        end
      )
    end)
  end
end)
