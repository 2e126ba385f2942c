-- The short form of hop.kernel: a Lua expression over hop's own ops, which hop.compile fuses. None
-- of its text reaches a device's compiler.
local declaration = require "hop.kernel.declaration"
local hop = require "hop"
local places = require "hop.kernel.places"
local values = require "hop.values"

local describe, refuse, unpack = values.describe, values.refuse, values.unpack

local FUNCTIONS = [[abs exp log sqrt tanh sigmoid sin cos pow maximum minimum
  eq ne lt le gt ge isnan logical_and logical_or logical_not where
  sum mean amax amin all any argmax argmin]]

---@type table<string, number|function>
local NAMES = { pi = math.pi, inf = math.huge }
for name in FUNCTIONS:gmatch "%S+" do
  NAMES[name] = hop[name]
end

local ENVIRONMENT = setmetatable({}, {
  __index = function(_, name)
    if NAMES[name] == nil then
      local known = table.concat(values.sorted_keys(NAMES), ", ")
      error(("unknown name %s; beside args there are o, %s"):format(describe(name), known), 2)
    end
    return NAMES[name]
  end,
  __newindex = function(_, name)
    error("cannot set " .. describe(name), 2)
  end,
})

local IS_HALF = { float16 = true, bfloat16 = true }

---The 16-bit dtype of the float tensors, if they share one. Those of rank 0 count only alone.
---@return string?
local function shared_half(arguments, count)
  local by_rank = {}
  for i = 1, count do
    if values.is_float(arguments[i]) then
      local has_axes, dtype = arguments[i].ndim > 0, arguments[i].dtype
      by_rank[has_axes] = (by_rank[has_axes] or dtype) == dtype and dtype or "mixed"
    end
  end
  local dtype = by_rank[true] or by_rank[false]
  return IS_HALF[dtype] and dtype or nil
end

---Evaluates in float32 what has 16 bits, so that each result is rounded once.
local function widened(evaluate, count)
  return function(half, ...)
    local arguments = { ... }
    for i = 1, count do
      arguments[i] = IS_HALF[arguments[i].dtype] and arguments[i]:to "float32" or arguments[i]
    end
    local results = values.pack(evaluate(unpack(arguments, 1, count + 1)))
    for i = 1, results.n do
      if not hop.is_tensor(results[i]) then
        error("the expression must give tensors, got " .. describe(results[i]), 0)
      end
      results[i] = half and values.is_float(results[i]) and results[i]:to(half) or results[i]
    end
    return unpack(results, 1, results.n)
  end
end

---Turns each number into a tensor of rank 0, so that a new value needs no new kernel.
local function place_scalars(name, names, arguments)
  local device, real = nil, "float32"
  for i, argument_name in ipairs(names) do
    local value = arguments[i]
    if hop.is_tensor(value) then
      device, real = device or value.device, value.dtype == "float64" and "float64" or real
    elseif type(value) ~= "number" and type(value) ~= "boolean" then
      refuse(name, "%s must be a tensor or a number, got %s", argument_name, describe(value))
    end
  end
  if not device then
    refuse(name, "one argument at least must be a tensor")
  end
  for i = 1, #names do
    local value = arguments[i]
    if not hop.is_tensor(value) then
      local is_integer = tostring(value):find "^%-?%d+$"
      local dtype = type(value) == "boolean" and "bool" or is_integer and "int64" or real
      arguments[i] = hop.full({}, value, { dtype = dtype, device = device })
    end
  end
end

---@param spec table
---@return function
return function(spec)
  declaration.check_fields(spec, { name = "string", args = "table", expression = "string" })
  declaration.check_name("name", spec.name, {})
  declaration.check_list("args", spec.args)
  local name, expression, names, taken = spec.name, spec.expression, {}, { o = true }
  for i, argument in ipairs(spec.args) do
    declaration.check_name("an argument's name", argument, taken)
    names[i] = argument
  end

  local origins = places.origins()
  local function finish(succeeded, ...)
    if not succeeded then
      refuse(name, "%s", places.translate(tostring((...)), { expression = expression }, origins))
    end
    return ...
  end

  local text = ("local %s, o = ... return %s"):format(table.concat(names, ", "), expression)
  local evaluate, problem = load(text, "=hop_expression", "t", ENVIRONMENT)
  finish(evaluate, problem)
  local fused, takes_options =
    hop.compile(widened(evaluate, #names)), expression:find "%f[%w_]o%f[^%w_]"

  return function(...)
    local arguments = values.pack(...)
    for i = #names + 2, arguments.n do
      if arguments[i] ~= nil then
        refuse(name, "takes at most %d arguments, got %d", #names + 1, i)
      end
    end
    if not takes_options then
      values.options(name, arguments[#names + 1], {})
    end
    local half = shared_half(arguments, #names)
    place_scalars(name, names, arguments)
    return finish(pcall(fused, half or false, unpack(arguments, 1, #names + 1)))
  end
end
