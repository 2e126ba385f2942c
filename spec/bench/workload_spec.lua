local hop = require "hop"
local load_module = require "spec.bench.modules"

local case_table = load_module "case_table"
local verify = load_module "verify"
local workload = load_module "workload"

local function build(row)
  local header = "op,direction,dtype,shape,layout,axes,indices_shape,distribution\n"
  return workload.build(case_table.parse(header .. row)[1], hop.device())
end

describe("a workload", function()
  for layout, expected in pairs({
    contiguous = { { 5, 1 }, 0 },
    transposed = { { 1, 3 }, 0 },
    misaligned = { { 5, 1 }, 1 },
    stepped = { { 10, 2 }, 0 },
    flipped = { { 5, -1 }, 4 },
  }) do
    it("lays its input out as " .. layout, function()
      local load <close> = build("trace,fwd,float32,3 5," .. layout)
      local x = load.arguments[1]
      assert.same({ 3, 5 }, x.shape)
      assert.same(expected, { x.strides, x.offset })
    end)
  end

  it("draws indices from the distribution that it names", function()
    local function most_repeats(distribution)
      local load <close> = build("gather,bwd,float32,1000,,0,2000," .. distribution)
      local repeats, most = {}, 0
      for _, index in ipairs(load.arguments[2]:totable()) do
        repeats[index] = (repeats[index] or 0) + 1
        most = math.max(most, repeats[index])
      end
      return most
    end
    assert.near(7, most_repeats "uniform", 6)
    assert.near(2000 * math.log(2, 1000), most_repeats "zipf", 60)
    assert.equal(2000, most_repeats "equal")
  end)

  for _, against in ipairs({ "reference", "cpu" }) do
    it("is verified against the " .. against .. ", and frees what it took", function()
      collectgarbage()
      collectgarbage "stop"
      finally(function()
        collectgarbage "restart"
      end)
      local before = hop.memory().in_use
      for _, row in ipairs({ "amax,bwd,float16,9 5,stepped,1", "gather,bwd,float16,4 3,,0,90" }) do
        local load <close> = build(row)
        verify.check(load, against)
      end
      assert.equal(before, hop.memory().in_use)
    end)

    it("fails against the " .. against .. " if one element is wrong", function()
      local load <close> = build "gather,bwd,float32,4 3,,0,900"
      local right = load.call
      function load.call()
        local dx = right()
        dx["3, 2"] = dx:at(3, 2) + 1
        return dx
      end
      assert.error_matches(function()
        verify.check(load, against)
      end, "^element 11 is ")
    end)
  end
end)
