local array = require "hop.array"
local core = require "hop.core"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"

local function declared(changes)
  local spec = { name = "twice", args = { "in x", "out y" }, source = "" }
  for field, value in pairs(changes) do
    spec[field] = value
  end
  return spec
end

describe("hop.kernel", function()
  it("refuses a declaration from which it could not make safe source", function()
    for message, changes in pairs({
      ['unknown field "sauce"'] = { sauce = "" },
      ["source must be a string, got 1"] = { source = 1 },
      ['got "a();"'] = { name = "a();" },
      ['got "y;"'] = { args = { "out y;" } },
      ['got "float x"'] = { args = { "float x", "out y" } },
      ['got "in float x"'] = { args = { "in float x", "out y" } },
      ['"x" is used twice'] = { params = { x = 1 } },
      ['"y_type" is used twice'] = { args = { "out y", "index y_type" } },
      ['must have an "out" or "inout" tensor'] = { args = { "in x" } },
      ["args must be a list"] = { args = { "out y", x = "in" } },
      ['got "N=1;int M"'] = { params = { ["N=1;int M"] = 1 } },
      ['N must be a finite number or a boolean, got "1"'] = { params = { N = { 2, "1" } } },
      ["N must be a finite number or a boolean, got inf"] = { params = { N = math.huge } },
      ["N must be a list that is not empty"] = { params = { N = {} } },
      ["289 combinations; the limit is 256"] = {
        params = { M = hop.arange(17):totable(), N = hop.arange(17):totable() },
      },
      ["body alone"] = { source = "__global__ void twice(float *y) {}" },
      ['the key "x", which is no "out" or "inout" tensor'] = { in_place = { x = "y" } },
      ['in_place.y has "y", which is no "in" tensor'] = { in_place = { y = "y" } },
      ["in_place.y has true"] = { in_place = { y = true } },
      ["zero byte"] = { header = "\0" },
    }) do
      expect.refuses("kernel", message, declared(changes))
    end
    expect.refuses("kernel", 'takes one table, got "x"', "x")
  end)

  it("refuses a wrong argument before its launch function runs", function()
    local k = hop.kernel(declared({
      args = { "in int64 x", "int32 n", "float32 a", "bool b", "out y" },
      params = { N = 1 },
      launch = error,
    }))
    local x, y, freed = hop.arange(2), hop.zeros({ 2 }), hop.arange(2)
    freed:free()
    local function refuses(message, ...)
      expect.refusal("twice", message, k, ...)
    end
    refuses("x must be a tensor, got 1", 1, 1, 1, true, y)
    refuses("x has been freed", freed, 1, 1, true, y)
    refuses("x must have dtype int64, got float32", y, 1, 1, true, y)
    refuses("n must be an integer, got 1.5", x, 1.5, 1, true, y)
    refuses("n must fit in int32, got 2147483648", x, 2 ^ 31, 1, true, y)
    refuses('a must be a number, got "1"', x, 1, "1", true, y)
    refuses("b must be a boolean, got 0", x, 1, 1, 0, y)
    refuses("y must be a tensor, got nil", x, 1, 1, true)
    refuses("y overlaps itself", x, 1, 1, true, y:expand({ 2, 2 }))
    refuses('unknown option "M"', x, 1, 1, true, y, { M = 1 })
    refuses('N must be a finite number or a boolean, got "1;"', x, 1, 1, true, y, { N = "1;" })
    refuses("takes at most 6 arguments, got 7", x, 1, 1, true, y, {}, 1)
    if host.on_gpu then
      refuses("y is on cpu, but x is on gpu", x, 1, 1, true, y:to "cpu")
    end
  end)

  it("says that it needs a GPU", function()
    local x = hop.zeros({ 2 }, { device = "cpu" })
    expect.refusal("twice", "a kernel needs a GPU, but y is on cpu", hop.kernel(declared({})), x, x)
  end)

  it("refuses a tensor being differentiated", function()
    local k = hop.kernel(declared({}))
    expect.refusal("twice", "differentiated", hop.vjp, function(x)
      return k(x, hop.empty({ 2 }))
    end, hop.zeros({ 2 }))
  end)
end)

if not host.on_gpu then
  return
end

describe("a kernel on a GPU", function()
  local copy = hop.kernel({
    name = "copy",
    args = { "in x", "out y" },
    source = "y.store(thread_index() * 8, x.load<8>(thread_index() * 8));",
    launch = function(_, y)
      return math.ceil(y:numel() / (8 * 64)), 64
    end,
  })

  it("reads and writes any view in row-major order, and nothing around it", function()
    local function views(t)
      local square = t["1:, :"]:reshape({ 6, 2, 48 })
      return {
        t["1:, :"],
        t:flatten():slice(0, 1, 576),
        t[":, 8:40"],
        t[":, 3:16"],
        t["::-1, ::-2"],
        t:transpose(0, 1),
        square["::2, ::-1, :20"],
        t["0, 5"],
        t[":0, :"],
      }
    end
    local on_cpu = hop.arange(13 * 48, { dtype = "float32", device = "cpu" }):reshape({ 13, 48 })
    local source = on_cpu:to(hop.device())
    for i, x in ipairs(views(source)) do
      local expected = hop.zeros(source.shape, { dtype = "float16", device = "cpu" })
      local got = expected:to(source.device)
      views(expected)[i]:copy_from(views(on_cpu)[i])
      copy(x, views(got)[i])
      assert.same(expected:totable(), got:totable())
    end
    local row = source["2, :16"]:expand({ 3, 16 })
    local copied = copy(row, hop.empty({ 3, 16 }, { dtype = "float16" }))
    assert.same(on_cpu["2, :16"]:expand({ 3, 16 }):totable(), copied:totable())
  end)

  describe("with arguments that overlap", function()
    local function verdict(k, ...)
      local accepted, message = pcall(k, ...)
      return accepted and "ok" or (message:gsub("^twice: ", ""))
    end

    it("refuses them, but for the very view that in_place names", function()
      local args = { "in x", "in z", "out y", "inout w" }
      local strict = hop.kernel(declared({ args = args }))
      local lenient =
        hop.kernel(declared({ args = args, in_place = { y = "x", w = { "x", "z" } } }))
      local t = hop.zeros({ 4, 4 })
      local a, b, c = t["0"], t["1"], t["2"]
      assert.equal("ok", verdict(strict, a, a, b, c))
      assert.matches('^y overlaps x; .*in_place = { y = "x" }', verdict(strict, a, c, a, b))
      assert.matches("^w overlaps z", verdict(strict, a, c, b, c))
      assert.equal("ok", verdict(lenient, a, c, a, c))
      assert.equal("ok", verdict(lenient, a, a, b, a))
      assert.matches("^y overlaps z", verdict(lenient, a, b, b, c))
      assert.equal("y overlaps x", verdict(lenient, a, b, a:flip(), c))
      assert.equal("y overlaps w", verdict(lenient, a, a, b, b))
    end)

    it("refuses just the views that share an element", function()
      local k, counts = hop.kernel(declared({})), { [true] = 0, [false] = 0 }
      local t = hop.empty({ 6, 6, 6 })
      local function places_of(view)
        return array.positions(view.shape, view.strides, view.offset)
      end
      math.randomseed(1)
      local function any_view()
        local view = t:transpose(math.random(0, 2), math.random(0, 2))
        for axis = 0, 2 do
          view = view:slice(axis, math.random(0, 2), math.random(3, 6), math.random(3))
        end
        return view:flip(math.random(0, 2))
      end
      for _ = 1, 500 do
        local x, y, places, meet = any_view(), any_view(), {}, false
        for _, place in ipairs(places_of(x)) do
          places[place] = true
        end
        for _, place in ipairs(places_of(y)) do
          meet = meet or places[place] == true
        end
        assert.matches(meet and "^y overlaps x" or "^ok$", verdict(k, x, y))
        counts[meet] = counts[meet] + 1
      end
      assert.is_true(counts[true] > 50 and counts[false] > 50)
      local large = hop.empty({ 1 << 14, 4 }, { dtype = "uint8" })
      assert.equal("ok", verdict(k, large[":, :2"], large[":, 2:"]))
      assert.equal("ok", verdict(k, large["::2, 0"], large["1::4, 0"]))
    end)
  end)

  it("runs in place where it is declared to, and is refused elsewhere, compiled too", function()
    local source = "y[thread_index()] = 2 * x[thread_index()];"
    local k, x = hop.kernel(declared({ source = source, in_place = { y = "x" } })), hop.arange(3)
    expect.values({ 0, 2, 4 }, k(x, x))
    expect.refusal("copy", "y overlaps x", copy, x[":2"], x["1:"])
    local shift = hop.compile(function(t)
      local sum = t + 1
      return copy(sum[":2"], sum["1:"])
    end)
    assert.error_matches(function()
      shift(x)
    end, "y overlaps x")
    expect.values({ 0, 2, 4 }, x)
  end)

  it("converts to each tensor's own dtype as `to` does, and reads 0 past the end", function()
    local x = hop.tensor(
      { -1.5, 0, 300.7, 0 / 0, 1e30, 1 + 2 ^ -8 + 2 ^ -40 },
      { dtype = "float64" }
    )
    for _, dtype in ipairs({ "bfloat16", "bool", table.unpack(require("hop.dtypes").INTEGERS) }) do
      local y = copy(x, hop.ones({ 9 }, { dtype = dtype, device = "cpu" }):to(x.device))
      expect.values(x:to("cpu"):pad({ { 0, 3 } }):to(dtype):totable(), y)
    end
  end)

  it("takes every kind of scalar and parameter, with indices of either width", function()
    local k = hop.kernel({
      name = "scalars",
      args = { "bool b", "float32 f", "float64 d", "int32 i", "out y", "int64 l", "index n" },
      params = { HALF = 0.5, ON = true, COUNT = 3 },
      header = "template <class T> DEV double whole(T value) { return value; }",
      source = [[
        double v[] = {whole(b), f, d, whole(i), whole(l), whole(n), HALF, ON, COUNT / 2, sizeof n};
        y[thread_index()] = v[thread_index() % 10];
      ]],
    })
    local y = hop.empty({ 10 }, { dtype = "float64" })
    expect.values(
      { 1.0, 0.25, 0.1, -7.0, 2.0 ^ 40, -3.0, 0.5, 1.0, 1.0, 4.0 },
      k(true, 0.25, 0.1, -7, y, 2 ^ 40, -3)
    )
    expect.values(
      { 0.0, 2.0, 3.0, 0.0, 0.0, 2.0 ^ 33, 0.5, 1.0, 4.0, 8.0 },
      k(false, 2, 3, 0, y, 0, 2 ^ 33, { COUNT = 9 })
    )
  end)

  it("takes a whole float among its parameters as a double #lua54", function()
    local k = hop.kernel({
      name = "reciprocal",
      args = { "out y" },
      params = { N = 2.0 },
      source = "y[thread_index()] = 1 / N;",
    })
    expect.values({ 0.5 }, k(hop.empty({ 1 })))
    expect.values({ 0.0 }, k(hop.empty({ 1 }), { N = 2 }))
    expect.values({ -math.huge }, k(hop.empty({ 1 }), { N = -0.0 }))
  end)

  it("divides exactly by a divisor", function()
    local k = hop.kernel({
      name = "divide",
      args = { "in x", "divisor by", "out quotient", "out remainder" },
      source = [[
        Index i = thread_index(), dividend = x[i];
        quotient[i] = dividend / by;
        remainder[i] = dividend % by;
      ]],
    })
    for _, by in ipairs({ 1, 2, 3, 7, 641, (1 << 30) - 1, 1 << 30, (1 << 45) + 1 }) do
      local top = by < 1 << 30 and (1 << 31) - 1 or math.maxinteger
      local dividends, quotients, remainders = { 0, by - 1, by, top // by * by - 1, top }, {}, {}
      for i, dividend in ipairs(dividends) do
        quotients[i], remainders[i] = dividend // by, dividend % by
      end
      local x = hop.tensor(dividends, { dtype = "int64" })
      local quotient, remainder = k(x, by, x:clone(), x:clone())
      expect.values(quotients, quotient)
      expect.values(remainders, remainder)
    end
    local x = hop.arange(1)
    expect.refusal("divide", "by must be positive, got 0", k, x, 0, x, x)
  end)

  it("raises an index error for an index past a limit", function()
    local k = hop.kernel({
      name = "pick",
      args = { "in x", "limit length", "in indices", "out y" },
      source = "y[thread_index()] = x[length.check(indices[thread_index()])] + length;",
    })
    local function pick(indices)
      return k(hop.tensor({ 10, 20, 30 }), 3, hop.tensor(indices, { dtype = "int64" }), { 2 })
    end
    expect.values({ 33, 13 }, pick({ 2, 0 }))
    for _, index in ipairs({ 3, -1, 4294967296 }) do
      assert.error_matches(function()
        pick({ 1, index }):totable()
      end, ("pick: index %d is out of range for an axis of length 3"):format(index), 1, true)
    end
  end)

  it("lets a block's threads cooperate, and marks what it writes", function()
    local k = hop.kernel({
      name = "add_sum",
      args = { "in x", "inout total", "inout int32 count" },
      source = [[
        __shared__ x_type partial[512 / WAVE];
        x_type sum = wave_sum(x[threadIdx.x]);
        if (threadIdx.x % WAVE == 0) partial[threadIdx.x / WAVE] = sum;
        __syncthreads();
        if (threadIdx.x == 0) UNROLLED (i, 512 / WAVE) total[0] += partial[i];
        atomicAdd(count.address(0), 1);
      ]],
      launch = function()
        return 1, 512
      end,
    })
    local x, total = hop.arange(500), hop.ones({}, { dtype = "int64" })
    local read, written = core.storage_version(x), core.storage_version(total)
    local _, count = k(x, total, hop.zeros({}, { dtype = "int32" }))
    expect.values(1 + 499 * 250, total)
    expect.values(512, count)
    assert.equal(read, core.storage_version(x))
    assert.is_true(core.storage_version(total) > written)
  end)

  it("gives each thread as many lanes as suit the work, and makes a result of a shape", function()
    local k = hop.kernel({
      name = "lanes",
      args = { "in x", "index row", "out int32 y" },
      elements = function(_, row, y)
        return y:numel(), row
      end,
      source = "UNROLLED (i, LANES) y[thread_index() * LANES + i] = LANES;",
    })
    local x = hop.empty({}, { dtype = "uint8" })
    local many = 512 * core.device_properties(x.device).multiprocessors + 1
    for _, case in ipairs({ { 5, 8, 1 }, { many, 8, 4 }, { many, 6, 2 } }) do
      local y = k(x, case[2], { case[1] }):to "cpu"
      expect.values(case[3], y:amin(), "int32")
      expect.values(case[3], y:amax())
    end
    expect.refusal("lanes", "a shape must hold integers, got 0.5", k, x, 8, { 0.5 })
    expect.refusal("lanes", "x must be a tensor, got 1", k, 1, 8, { 5 })
  end)

  it("refuses a grid that a device would", function()
    for message, grid in pairs({
      ["got 1.5"] = { 1.5 },
      ["got -1"] = { -1 },
      ["blocks must be a whole number from 0 to 16777215, got 16777216"] = { 1 << 24 },
      ["threads in a block must be a whole number from 1 to 1024, got 1025"] = { 1, 1025 },
    }) do
      local k = hop.kernel(declared({
        launch = function()
          return table.unpack(grid)
        end,
      }))
      expect.refusal("twice", message, k, hop.zeros({ 1 }), hop.zeros({ 1 }))
    end
  end)

  it("points a compile error to the line in this file", function()
    local line = debug.getinfo(1, "l").currentline
    local k = hop.kernel(declared({
      source = [[
        y[0] = x[0];
        y[1] = misspelt;
      ]],
    }))
    local x = hop.zeros({ 2 })
    expect.refusal("twice", { "full_form_spec.lua:" .. line + 4 .. ":", "misspelt" }, k, x, x)
  end)
end)
