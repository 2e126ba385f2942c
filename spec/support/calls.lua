-- A small valid call of each operator and of some arithmetic, for specs that hold for them all.
local hop = require "hop"
local tensors = require "spec.support.tensors"

local counting = tensors.counting

local function matrix(dtype)
  return { counting({ 2, 3 }, dtype) }
end

local function extreme_backward_arguments(dtype)
  return {
    counting({}, dtype),
    counting({ 2, 3 }, dtype),
    hop.full({}, 6, { dtype = dtype }),
    counting({}, "int64"),
  }
end

---Each gives the positional arguments, with data of the given dtype.
---@type table<string, fun(dtype?: string): any[]>
local ARGUMENTS = {
  trace = function(dtype)
    return { counting({ 2, 3, 3 }, dtype) }
  end,
  trace_backward = function(dtype)
    return { counting({ 2 }, dtype), { 2, 3, 3 } }
  end,
  matrix_diag = function(dtype)
    return { counting({ 3 }, dtype) }
  end,
  matrix_diag_backward = function(dtype)
    return { counting({ 3, 3 }, dtype), { 3 } }
  end,
  matrix_set_diag = function(dtype)
    return { counting({ 3, 3 }, dtype), counting({ 3 }, dtype) }
  end,
  matrix_set_diag_backward = function(dtype)
    return { counting({ 3, 3 }, dtype) }
  end,
  matrix_diag_part = function(dtype)
    return { counting({ 3, 3 }, dtype) }
  end,
  matrix_diag_part_backward = function(dtype)
    return { counting({ 3 }, dtype), { 3, 3 } }
  end,
  gather = function(dtype)
    return { counting({ 3, 2 }, dtype), tensors.of("int64", { 2, 0, 2 }) }
  end,
  gather_backward = function(dtype)
    return { counting({ 3, 2 }, dtype), tensors.of("int64", { 2, 0, 2 }), { 3, 2 } }
  end,
  pad = function(dtype)
    return { counting({ 3, 2 }, dtype), { { 0, 1 }, { 1, 0 } } }
  end,
  pad_backward = function(dtype)
    return { counting({ 4, 3 }, dtype), { { 0, 1 }, { 1, 0 } } }
  end,
  amax = matrix,
  amin = matrix,
  amax_backward = extreme_backward_arguments,
  amin_backward = extreme_backward_arguments,
  neg = matrix,
  sum = matrix,
  add = function(dtype)
    return { counting({ 2, 3 }, dtype), counting({ 3 }, dtype) }
  end,
}

local calls = {}

---Iterates over the name of each function, in order, and what makes its arguments.
function calls.each()
  local names, i = {}, 0
  local functions = require("hop.ops").functions
  for name in pairs(functions) do
    if ARGUMENTS[name] or name:find "_backward" or functions[name .. "_backward"] then
      names[#names + 1] = name
    end
  end
  table.sort(names)
  return function()
    i = i + 1
    if not names[i] then
      return nil
    end
    return names[i],
      assert(ARGUMENTS[names[i]], "spec/support/calls.lua has no call of " .. names[i])
  end
end

---The arguments, and then any others.
---@param arguments any[]
function calls.followed_by(arguments, ...)
  local all = table.move(arguments, 1, #arguments, 1, {})
  return table.unpack(table.move({ ... }, 1, select("#", ...), #all + 1, all))
end

return calls
