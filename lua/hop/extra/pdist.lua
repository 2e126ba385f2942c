-- The distance between each two rows of x, in the order (0, 1), (0, 2), …, (1, 2), …
local array = require "hop.array"
local hop = require "hop"
local kernels = require "hop.extra.support.kernels" "pdist"
local need = require "hop.extra.support.need"
local plain = require "hop.extra.support.plain"

local NAME = "extra.pdist"

---Where each pair lies in the matrix of all distances.
---@param count integer of rows
---@param device string
local function above_diagonal(count, device)
  local pairs_count = count * (count - 1) / 2
  local pair = hop.arange(pairs_count, { dtype = "float64", device = device })
  -- The last m rows hold m (m + 1) / 2 pairs, and this solves that for m.
  local row = count - 2 - (((8 * (pairs_count - pair) - 7):sqrt() - 1) / 2):floor()
  return (pair + (row + 1) * (row + 2) / 2):to "int64"
end

return hop.op({
  name = NAME,
  inputs = { "x" },
  options = { p = 2 },
  compose = function(x, o)
    need.rank(NAME, "x", x, 2, 2)
    local all = (x:unsqueeze(1) - x):norm({ p = need.number(NAME, "p", o.p, 0), axis = -1 })
    return all:flatten():gather(above_diagonal(x:size(0), x.device))
  end,
  kernels = kernels,
  needs = { "x", "output" },
  reference = function(x, o)
    assert(x:size(0) <= 100, "this reference is too slow for so many rows")
    local at, distances = plain.reader(x), {}
    for i = 0, x:size(0) - 1 do
      for j = i + 1, x:size(0) - 1 do
        distances[#distances + 1] = plain.norm(x:size(1), o.p, function(k)
          return at(i, k) - at(j, k)
        end)
      end
    end
    return array.tensor(distances, { #distances })
  end,
  domain = { -1e4, 1e4 },
  samples = { { x = { 5, 3 } }, { x = { 4, 6 }, p = 1 }, { x = { 1, 3 } } },
  errors = { { x = { 3 }, message = "x needs 2 dimensions" } },
})
