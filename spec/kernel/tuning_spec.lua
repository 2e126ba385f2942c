local Folder = require "spec.support.folder"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"

if not host.on_gpu then
  return
end

-- WAY 1 is right, 2 does not compile, 3 is wrong, and 4 skips an element.
local SOURCE = [[
  static_assert(WAY != 2, "no such way");
  Index i = thread_index();
  total[i] += x[i] + (WAY == 3);
  if (WAY != 4 || i != 1) y[i] = x[i];
]]

-- A record from an earlier run would spare the trials that these specs watch.
local UNIQUE = ("// %d %d"):format(os.time(), math.random(1 << 40))

---The kernel, and the set of the ways with which it has been launched since.
local function tuned(ways, has_reference)
  local tried = {}
  local k = hop.kernel({
    name = "tuned",
    args = { "in x", "inout total", "out y" },
    params = { WAY = ways },
    header = not os.getenv "HOP_MOCK" and UNIQUE or nil,
    source = SOURCE,
    launch = function(_, _, _, params)
      tried[params.WAY] = true
      return 1, 64
    end,
    reference = has_reference and function(x, total)
      return total + x, x
    end or nil,
  })
  return k, tried
end

local function arguments(length)
  return hop.zeros({ length }), hop.ones({ 2 * length })["::-2"], hop.zeros({ length })
end

describe("tuning", function()
  it("drops values that do not compile or are wrong, and then runs once on the caller's", function()
    local k, tried = tuned({ 4, 3, 2, 1 }, true)
    local total, y = k(hop.tensor({ 1, 2, 3 }), select(2, arguments(3)))
    assert.same({ true, true, true, true }, tried)
    expect.values({ 2.0, 3.0, 4.0 }, total)
    expect.values({ 1.0, 2.0, 3.0 }, y)
  end)

  it("tries again only for another size class", function()
    local k = tuned({ 3, 1 }, true)
    k(arguments(3))
    local again, tried = tuned({ 3, 1 }, true)
    again(arguments(2))
    assert.same({ true }, tried)
    again(arguments(40))
    assert.same({ [1] = true, [3] = true }, tried)
  end)

  describe("on lengths with a tail", function()
    -- TILE 4 is right only on multiples of 4, and the stand-in clock makes it the faster.
    local function tiled(reference)
      local bench, seen = hop.bench, { timings = 0 }
      finally(function()
        hop.bench = bench
      end)
      function hop.bench()
        seen.timings = seen.timings + 1
        return { device_us = 1 / seen.tile }
      end
      local k = hop.kernel({
        name = "tiled",
        args = { "in x", "out y" },
        params = { TILE = { 1, 4 } },
        header = not os.getenv "HOP_MOCK" and UNIQUE or nil,
        source = "Index i = thread_index(); if (i < x.numel / TILE * TILE) y[i] = x[i];",
        launch = function(_, _, params)
          seen.tile = params.TILE
          return 1, 64
        end,
        reference = reference,
      })
      return function(length)
        local y = k(hop.ones({ length }), hop.zeros({ length }))
        return { y:sum():item(), seen.tile }
      end,
        seen
    end

    it("keeps a choice where it is right, and chooses again where it is not", function()
      local copy, seen = tiled(function(x)
        return x
      end)
      assert.same({ 40, 4 }, copy(40))
      assert.same({ 44, 4 }, copy(44))
      assert.equal(2, seen.timings)
      assert.same({ 42, 1 }, copy(42))
      assert.same({ 43, 1 }, copy(43))
      assert.same({ 40, 4 }, copy(40))
    end)

    it("refuses the call if no reference tells which is right", function()
      local copy = tiled()
      assert.same({ 44, 4 }, copy(44))
      expect.refusal("tiled", "y differs between TILE = 4 and TILE = 1", copy, 43)
    end)
  end)

  it("learns nothing from empty tensors, on which any values are right", function()
    local k = tuned({ 3, 1, 4 }, true)
    k(arguments(0))
    expect.values({ 1.0 }, (k(arguments(1))))
  end)

  it("works inside hop.compile", function()
    local k = tuned({ 3, 4, 1 }, true)
    local twice = hop.compile(function(x)
      return (k(x, x:clone(), hop.empty(x.shape)))
    end)
    expect.values({ 2.0, 4.0 }, twice(hop.tensor({ 1, 2 })))
    expect.values({ 6.0, 8.0 }, twice(hop.tensor({ 3, 4 })))
  end)

  it("takes a value that a call fixes", function()
    local k, tried = tuned({ 1, 3 }, true)
    local x, total, y = arguments(2)
    expect.values({ 2.0, 2.0 }, (k(x, total, y, { WAY = 3 })))
    assert.same({ [3] = true }, tried)
  end)

  it("leaves the caller's tensors alone when it cannot choose", function()
    local x, total, y = arguments(2)
    local message = "y differs between WAY = 1 and WAY = 4; give a reference"
    expect.refusal("tuned", message, tuned({ 1, 4 }), x, total, y)
    message = "no values of params work. With WAY = 3: total differs from the reference"
    expect.refusal("tuned", message, tuned({ 3, 4 }, true), x, total, y)
    expect.values({ 1.0, 1.0 }, total)
    expect.values({ 0.0, 0.0 }, y)
  end)

  it("keeps the fastest for later processes, unless its record is damaged", function()
    -- The clock is a stand-in, by which a block of 64 threads is the fastest.
    local script = [[
      local launched, trials = nil, 0
      hop.bench = function()
        trials = trials + 1
        return { device_us = launched == 64 and 1 or 2 }
      end
      hop.kernel {
        name = "timed", args = { "out y" }, source = "y[0] = 1;",
        params = { THREADS = { 32, 64, 128 } },
        launch = function(_, params)
          launched = params.THREADS
          return 1, launched
        end,
      }(hop.empty {})
      io.write(launched, " after ", trials)
    ]]
    local folder = Folder.for_test(finally)
    local function run()
      local result = host.run_lua(script, "XDG_CACHE_HOME=" .. host.quote(folder.root))
      return result.stdout .. result.stderr
    end
    assert.equal("64 after 3", run())
    assert.equal("64 after 0", run())
    folder:run "printf '\\1' | dd conv=notrunc status=none of=$(grep -l 'tuned by hop' hop/*)"
    assert.equal("64 after 3", run())
  end)
end)
