local case_table = require "hop.bench.case_table"
local hop = require "hop"
local verify = require "hop.bench.verify"
local workload = require "hop.bench.workload"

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
      local load = build("trace,fwd,float32,3 5," .. layout)
      local x = load.arguments[1]
      assert.same({ 3, 5 }, x.shape)
      assert.same(expected, { x.strides, x.offset })
    end)
  end

  it("draws indices from the distribution that it names", function()
    local function most_repeats(distribution)
      local load = build("gather,bwd,float32,1000,,0,2000," .. distribution)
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

  it("gives a built-in backward the operands that the peers expect", function()
    for row, expected in pairs({
      ["amax,bwd,float16,9 5,,1"] = "float16 9,1; float16 9,5; float16 9,1; int64 9,1",
      ["gather,bwd,float32,4 3,,0,90"] = "float32 90,3; int64 90",
      ["matrix_set_diag,bwd,float32,4 3"] = "float32 4,3",
    }) do
      local operands = {}
      for _, argument in ipairs(build(row).arguments) do
        operands[#operands + 1] = hop.is_tensor(argument)
            and argument.dtype .. " " .. table.concat(argument.shape, ",")
          or nil
      end
      assert.equal(expected, table.concat(operands, "; "))
    end
  end)

  for _, against in ipairs({ "reference", "cpu" }) do
    it("is verified against the " .. against .. ", and keeps nothing alive", function()
      collectgarbage()
      local before = hop.memory().in_use
      for _, row in ipairs({ "amax,bwd,float16,9 5,stepped,1", "gather,bwd,float16,4 3,,0,90" }) do
        verify.check(build(row), against)
      end
      collectgarbage()
      assert.equal(before, hop.memory().in_use)
    end)

    it("fails against the " .. against .. " if one element is wrong", function()
      local load = build "gather,bwd,float32,4 3,,0,900"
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
