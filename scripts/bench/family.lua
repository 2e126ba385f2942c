-- hop's calls for the rows of a family table, which comparison/family/table.py describes.
local draw = require("bench.programs").draw
local extra = require "hop.extra"
local hop = require "hop"

local family = {}

---For an op that takes some of a row's options as inputs, after its first.
local function with_input(...)
  local names = { ... }
  return function(o, op)
    local values = {}
    for i, name in ipairs(names) do
      values[i], o[name] = o[name], nil
    end
    return function(x, ...)
      local arguments = table.move(
        { ... },
        1,
        select("#", ...),
        #values + 2,
        { x, table.unpack(values) }
      )
      arguments[#arguments + 1] = o
      return op(table.unpack(arguments))
    end
  end
end

local function with_factor(o, op)
  return function(image)
    return op(image, o.percent / 100)
  end
end

---From a row's options and hop's op of its name to a function of the inputs.
---@type table<string, fun(o: table, op: function): function>
local CALLS = {
  group_norm = with_input "groups",
  topk = with_input "k",
  kthvalue = with_input "k",
  max_pool = with_input "size",
  avg_pool = with_input "size",
  adaptive_avg_pool = with_input "size",
  interpolate = with_input "size",
  unfold = with_input "size",
  local_response_norm = with_input "size",
  matrix_band_part = with_input("lower", "upper"),
  lp_pool = with_input("p", "size"),
  fractional_max_pool = with_input("size", "lengths"),
  adjust_brightness = with_factor,
  adjust_saturation = with_factor,
  adjust_hue = with_factor,
  masked_fill = function(o, op)
    return function(x, mask)
      return op(x, mask, o.value)
    end
  end,
  roi_align = function(o, op)
    return function(x, boxes)
      return op(x, boxes, o.size, { sampling_ratio = o.sampling_ratio })
    end
  end,
  take_along_axis = function(_, op)
    return op
  end,
  scatter_add = function()
    local o = { reduce = "sum" }
    return function(x, values, indices)
      return hop.scatter(x, indices, values, o)
    end
  end,
  segment_sum = function(o, op)
    return function(x, ids)
      return op(x, ids, o.segments)
    end
  end,
  pad = function(o, op)
    local pads, mode = { { 0, 0 }, { 0, 0 }, { o.by, o.by }, { o.by, o.by } }, { mode = o.mode }
    return function(x)
      return op(x, pads, mode)
    end
  end,
}

local function plain(o, op)
  return not next(o) and op
    or function(...)
      local arguments = { ... }
      arguments[#arguments + 1] = o
      return op(table.unpack(arguments))
    end
end

---The function of a row's inputs. It may change `options`.
---@param op string
---@param options table
---@return function
function family.call(op, options)
  return (CALLS[op] or plain)(options, extra[op] or hop[op])
end

---It is verified on copies, since the timed calls go on changing its tensors.
local function adam_workload(case, inputs)
  local p, g, m, v = table.unpack(inputs)
  local step, workload = hop.full({}, case.adam_step), { arguments = {} }
  function workload.call()
    return hop.adam_step(p, g, m, v, step, case.adam)
  end
  function workload.results()
    workload.arguments = { p:clone(), g, m:clone(), v:clone() }
    workload.call()
    return { p:clone(), m:clone(), v:clone() }
  end
  return workload
end

---Adds dy and the forward's indices to `inputs`, and gives the pullback.
local function bind_backward(case, f, inputs)
  local indices
  local y, pullback = hop.vjp(function(...)
    local arguments = table.move({ ... }, 1, case.variables, 1, { table.unpack(inputs) })
    local result
    result, indices = f(table.unpack(arguments))
    return result
  end, table.unpack(inputs, 1, case.variables))
  local dy = y.ndim > 0 and draw(case.results[1]) or y:full_like(case.loss_scale)
  inputs[#inputs + 1] = dy
  inputs[#inputs + 1] = indices
  return function()
    return pullback(dy)
  end
end

--- A workload, as bridge.lua wants it, on the default device.
---@param case table
---@return table
function family.build(case)
  hop.seed(case.row)
  local inputs = {}
  for i, array in ipairs(case.inputs) do
    inputs[i] = draw(array)
  end
  if case.op == "adam_step" then
    return adam_workload(case, inputs)
  end
  local f = family.call(case.op, case.options)
  local whole = case.direction == "bwd" and bind_backward(case, f, inputs)
    or function()
      return f(table.unpack(inputs))
    end

  local function call()
    local first, second, third = whole()
    if third then -- the timer frees two results
      third:free()
    end
    return first, second
  end
  -- The results' blocks are first spoiled, so that an unwritten element cannot be right by luck.
  local function results()
    for _, result in ipairs({ whole() }) do
      if result:is_contiguous() then
        result:fill(result.dtype == "int64" and -1 or 0 / 0)
      end
      result:free()
    end
    return { whole() }
  end
  return { arguments = inputs, call = call, results = results }
end

return family
