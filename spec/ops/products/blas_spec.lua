-- What must hold with OpenBLAS and without it, each in a process of its own.
local host = require "spec.support.host"

if host.on_gpu then
  return
end

-- The last convolution is too large for one piece of columns.
local WORK = [[
  local function show(...)
    for _, t in ipairs { ... } do print(("%a"):format(t:to("float64"):sum():item())) end
  end
  local function convolve(x, weight, o)
    local function conv(a, b) return a:conv(b, o) end
    local y, pullback = hop.vjp(conv, hop.randn(x), hop.randn(weight))
    show(y, pullback(y))
  end
  hop.seed(1)
  show(hop.randn({ 300, 200 }):matmul(hop.randn { 200, 270 }))
  show(hop.randn({ 300, 200 }):to("float64"):matmul(hop.randn({ 200, 270 }):to "float64"))
  show(hop.randn({ 9, 1600 }):linear(hop.randn { 700, 1600 }, hop.randn { 700 }))
  show(hop.randn({ 2, 9, 300 }):to("bfloat16"):linear(hop.randn({ 600, 300 }):to "bfloat16"))
  convolve({ 3, 2, 90, 110 }, { 4, 1, 3, 3 }, { groups = 2 })
  convolve({ 3, 40, 14, 14 }, { 40, 1, 7, 7 }, { groups = 40, padding = 3 })
  convolve({ 1, 17, 70, 72 }, { 5, 17, 3, 3 }, { padding = 1 })
]]

local function output_of(variables)
  local ran = host.run_lua(WORK, "env HOP_DEVICE=cpu " .. variables)
  assert.equal(0, ran.status, ran.stderr)
  return ran.stdout
end

describe("products on the CPU #hopsh", function()
  for _, setting in ipairs({ "on", "off" }) do
    it("have the same bits on any number of threads, with HOP_BLAS=" .. setting, function()
      local variables = "HOP_BLAS=" .. setting .. " OMP_NUM_THREADS="
      assert.equal(output_of(variables .. 1), output_of(variables .. 3))
    end)
  end

  it("have the same bits with any instruction set, with HOP_BLAS=off", function()
    assert.equal(output_of "HOP_BLAS=off", output_of "HOP_BLAS=off HOP_CPU_ISA=baseline")
  end)

  -- A few rows would go to OpenBLAS, and more go to the fused loop.
  it("pass over an OpenBLAS that takes the processor for one without AVX2", function()
    if not host.run(host.hopsh .. " info").stdout:find "CPU, avx" then
      return
    end
    local ran = host.run_lua(
      [[
      local x, weight = hop.randn { 40, 1600 }, hop.randn { 700, 1600 }
      assert(hop.equal(x:linear(weight)[":9"], x[":9"]:linear(weight)))
    ]],
      "env HOP_DEVICE=cpu OPENBLAS_CORETYPE=Prescott"
    )
    assert.equal(0, ran.status, ran.stderr)
  end)

  it("agree with their references in hop's own tiles", function()
    local ran = host.run("HOP_BLAS=off " .. host.hopsh .. " --device cpu check matmul linear")
    assert.equal(0, ran.status, ran.stdout)
  end)

  it("are named by hopsh info", function()
    local function blas(setting)
      local info = host.run(("HOP_BLAS=%s %s info"):format(setting, host.hopsh)).stdout
      return info:match "\nBLAS\n +cpu +([^\n]*)"
    end
    assert.matches("^OpenBLAS %d", blas "on")
    assert.equal("none: HOP_BLAS turns it off", blas "gpu")
    assert.matches("HOP_BLAS must be on, off, cpu or gpu", blas "maybe")
  end)
end)
