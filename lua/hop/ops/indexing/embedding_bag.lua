-- embedding_bag: the mean, the sum or the maximum of the rows of weight that each bag names.
local array = require "hop.array"

---For each element of the result, the places in weight that count towards it. Then what their sum
---is divided by, and the result's shape.
local function terms_of(weight, indices, mode)
  local rank, chosen, values = #indices.shape, array.read(indices), array.read(weight)
  local rows, width, size, all = weight.shape[1], weight.shape[2], indices.shape[rank], {}
  for bag = 0, array.count(indices.shape, 1, rank - 1) - 1 do
    for column = 1, width do
      local places = {}
      for i = 1, size do
        local place = chosen[bag * size + i] % rows * width + column
        local best, value = values[places[1]], values[place]
        if mode ~= "max" then
          places[i] = place
        elseif not best or value > best or (value ~= value and best == best) then
          places[1] = place
        end
      end
      all[#all + 1] = places
    end
  end
  local shape = array.append(array.append({}, indices.shape, 1, rank - 1), { width })
  return all, mode == "mean" and math.max(size, 1) or 1, shape
end

---@type hop.Record
return {
  name = "embedding_bag",
  inputs = { "weight", "indices" },
  options = { mode = "mean" },
  dtypes = require("hop.dtypes").FLOATS,
  rounds = { forward = true, backward = true },
  ulps = { forward = 1, backward = "estimated" },
  depth = "light",
  forward = require("hop.core").ops.embedding_bag,

  reference = function(weight, indices, o)
    local all, divisor, shape = terms_of(weight, indices, o.mode)
    local values, y = array.read(weight), array.full(shape, 0)
    for i, places in ipairs(all) do
      for _, place in ipairs(places) do
        y[i] = y[i] + values[place]
      end
      y[i] = y[i] / divisor
    end
    return array.tensor(y, shape)
  end,
  reference_backward = function(dy, saved, o)
    local weight, gradients = saved.inputs[1], array.read(dy)
    local all, divisor = terms_of(weight, saved.inputs[2], o.mode)
    local sums = array.full(weight.shape, 0)
    for i, places in ipairs(all) do
      for _, place in ipairs(places) do
        sums[place] = sums[place] + gradients[i] / divisor
      end
    end
    return array.tensor(sums, weight.shape)
  end,

  samples = {
    { weight = { 6, 4 }, indices = { 2, 3, bound = 6 } },
    { weight = { 9, 33 }, indices = { 2, 3, 20, bound = 9 }, mode = "sum" },
    { weight = { 5, 7, among = { -1, 0.5, 2 } }, indices = { 3, 4, bound = 5 }, mode = "max" },
    { weight = { 5, 3 }, indices = { 4, bound = 5 }, mode = "max" },
    { weight = { 5, 3 }, indices = { 2, 0, bound = 5 } },
  },
  errors = {
    { weight = { 5 }, indices = { 1, 2, bound = 5 }, message = "weight must have 2 dimensions" },
    { weight = { 5, 2 }, indices = { bound = 5 }, message = "indices needs at least 1 dimension" },
    {
      weight = { 5, 2 },
      indices = { 1, 2, bound = 5, among = { 5 } },
      message = "index 5 is out of range",
    },
  },
}
