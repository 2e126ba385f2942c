-- A benchmark sweep to copy: which way of normalising rows is faster, at which row length?
--
--   build/hopsh scripts/examples/benchmark_sweep.lua [ELEMENTS]
local elements = tonumber(arg[1] or 2 ^ 22)

local ways = {
  {
    name = "divide",
    f = function(x)
      return x / x:sum({ axes = -1, keepdims = true })
    end,
  },
  {
    name = "multiply",
    f = function(x)
      return x * (1 / x:sum({ axes = -1, keepdims = true }))
    end,
  },
}

print(("%-14s%-10s%10s%8s%10s%9s"):format("shape", "way", "device_us", "noise", "GB/s", "of copy"))
for _, length in ipairs({ 16, 256, 4096 }) do
  local x = hop.rand({ math.ceil(elements / length), length }) + 1
  for _, way in ipairs(ways) do
    hop.assert_close(way.f(x), ways[1].f(x)) -- a wrong answer is not worth timing
    local timing = hop.bench(function()
      return way.f(x)
    end, { bytes = 2 * x:numel() * x.itemsize }) -- the least that must be read and written
    print(
      ("%-14s%-10s%10.1f%7.1f%%%10.1f%8.0f%%"):format(
        table.concat(x.shape, " x "),
        way.name,
        timing.device_us,
        100 * timing.noise,
        timing.gbps,
        100 * timing.copy_share
      )
    )
  end
end
