-- What must hold for any valid call of a built-in op, tried on random ones. $HOP_SEEDS says how
-- many for each op, and $HOP_FIRST_SEED where to start.
local array = require "hop.array"
local busted = require "busted"
local check = require "hop.check"
local draw = require "spec.support.draw"
local explanation = require("spec.compile.support").explanation
local hop = require "hop"
local host = require "spec.support.host"
local merged = require("hop.values").merged
local records = require("hop.ops").records
local samples = require "hop.check.samples"
local values = require "hop.check.values"

local SEEDS, FIRST = tonumber(os.getenv "HOP_SEEDS"), tonumber(os.getenv "HOP_FIRST_SEED") or 1

-- A backward that reads no data belongs to a linear op. These read some, and are linear in each of
-- the inputs listed while the other stays fixed.
local ALSO_LINEAR = { mul = { true, true }, div = { true } }

local function is_linear(record, position)
  for _, name in ipairs(record.needs or { "all" }) do
    if name ~= "indices" and name ~= "condition" then
      return (ALSO_LINEAR[record.name] or {})[position]
    end
  end
  return record.backward ~= nil and not record.saves
end

local function draw_settings(random, record, sample, backward)
  local dtypes = check.dtypes(record, backward, sample)
  local takes_out = not backward or hop[record.name .. "_backward"]
  return {
    backward = backward,
    dtype = dtypes[random(#dtypes) + 1],
    layout = draw.one_of(random, "random", "random", "mixed", "contiguous"),
    out = takes_out and draw.one_of(random, nil, "random") or nil,
    seed = random(65521),
  }
end

local function forward_of(record, options)
  return function(...)
    return (hop[record.name](table.unpack(array.append({ ... }, { options }))))
  end
end

local function agrees_with_reference(record, sample, settings)
  assert(check.sample(record, sample, settings))
end

---The flips give fusion something to move the op into.
local function flipped_twice(f)
  return function(...)
    return f(...):flip():clone():flip()
  end
end

local function skeletons_of(f, inputs)
  local names = {}
  for name in explanation(f, table.unpack(inputs)):gmatch "\n// (hop_[%w_]+)" do
    names[#names + 1] = name
  end
  return table.concat(names, " ")
end

local function is_the_same_compiled(record, sample, settings)
  local inputs, options = check.arguments(record, sample, settings)
  local f = forward_of(record, options)
  local fused = flipped_twice(f)
  -- Another GPU kernel adds in another order, so an op that is not exact answers to its reference.
  if record.ulps and skeletons_of(f, inputs) ~= skeletons_of(fused, inputs) then
    local as_fused = merged(record, { forward = hop.compile(flipped_twice(record.forward)) })
    settings.out = nil
    return agrees_with_reference(as_fused, sample, settings)
  end
  local exactly = { rtol = 0, atol = 0, equal_nan = true }
  hop.assert_close(hop.compile(fused)(table.unpack(inputs)), f(table.unpack(inputs)), exactly)
end

local function dot(a, b)
  busted.assert.same(a.shape, b.shape)
  local total, others = 0, array.read(b)
  for i, value in ipairs(array.read(a)) do
    total = total + value * others[i]
  end
  return total
end

---<f(x) - f(0), y> = <x, backward(y)>, for each input x in which the op is linear or affine.
---The values are powers of two, so that only a mean or a weighted sum has anything to round.
local function is_adjoint(record, sample, settings)
  local tame, described = samples.open(record, sample)
  for _, tensor in ipairs(described) do
    tensor.among = not tensor.bound and not tensor.dtype and { -4, -2, -1, 1, 2, 8 } or tensor.among
  end
  for name, value in pairs(tame) do
    tame[name] = (name:find "value$" or value == -math.huge) and 3 or value
  end
  settings = merged(settings, { dtype = "float64" })
  local inputs, options = check.arguments(record, tame, settings)
  local whole = forward_of(record, options)
  local operands = record.lists and inputs[1] or inputs
  for i, x in ipairs(operands) do
    if hop.is_tensor(x) and x.dtype == "float64" and is_linear(record, i) then
      local function f(moved)
        local given = merged(operands, { [i] = moved })
        return whole(table.unpack(record.lists and { given } or given))
      end
      local y, pullback = hop.vjp(f, x)
      local shape = y.shape
      local weights =
        values.draw(merged(shape, { among = { -3, 1, 2, 5 } }), "float64", values.random(i))
      local dy = array.tensor(weights, shape):to(x.device)
      local zero = array.tensor(array.full(x.shape, 0), x.shape):to(x.device)
      local left = x:numel() > 0 and dot(y, dy) - dot(f(zero), dy) or 0
      local rounds = record.name == "mean" or record.ulps
      busted.assert.near(left, dot(x, (pullback(dy))), rounds and 1e-10 or 0)
    end
  end
end

---Declares a test of `holds` on the CPU, and on the default device if that is another.
---@param how { backward: boolean?, count: integer, on_mock: boolean? } `count` is of the calls on
---the CPU. A card gets a few, and a device on which each new kernel is slow one or none.
local function property(text, holds, record, draw_sample, how)
  local counts = { cpu = SEEDS or host.quick and 2 or how.count }
  if host.on_gpu then
    counts[hop.device()] = SEEDS or not host.quick and 4 or how.on_mock and 1 or 0
  end
  busted.it(text, function()
    for device, seeds in pairs(counts) do
      for seed = FIRST, FIRST + seeds - 1 do
        local random = values.random(seed + 1009 * record.name:byte(-1) + 97 * #record.name)
        local sample = draw_sample(random)
        local settings = draw_settings(random, record, sample, how.backward)
        settings.device = device
        local passed, why_not = pcall(holds, record, sample, settings)
        if not passed then
          local call = samples.spell(sample) .. ", " .. samples.spell(settings)
          error(("%s\nfrom seed %d: %s"):format(why_not, seed, call), 0)
        end
      end
    end
  end)
end

local properties = {}

---Declares the tests of one op.
---@param name string
---@param draw_sample fun(random: hop.Random): hop.Sample
function properties.hold(name, draw_sample)
  local record, is_deep = records[name], records[name].depth ~= "light"
  local count = is_deep and 15 or 5
  local function it(text, holds, how)
    property(text, holds, record, draw_sample, how)
  end

  busted.describe("a random call of " .. name .. " #random", function()
    it("agrees with the reference", agrees_with_reference, { count = 3 * count, on_mock = is_deep })
    it("is the same when compiled", is_the_same_compiled, { count = count })
    if record.backward then
      local how = { backward = true, count = 2 * count, on_mock = is_deep }
      it("has the reference's gradient", agrees_with_reference, how)
    end
    if is_linear(record, 1) then
      it("has its adjoint for a backward", is_adjoint, { backward = true, count = count })
    end
  end)
end

---The same for a method, which has no record but the one that a spec makes for it.
---@param record hop.Record
---@param draw_sample fun(random: hop.Random): hop.Sample
function properties.hold_for_copy(record, draw_sample)
  local text = ("a random call of %s agrees with the reference #random"):format(record.name)
  property(text, agrees_with_reference, record, draw_sample, { count = 100, on_mock = true })
end

return properties
