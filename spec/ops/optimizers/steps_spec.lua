local Folder = require "spec.support.folder"
local core = require "hop.core"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"
local records = require("hop.ops").records
local tensors = require "spec.support.tensors"
local with_defaults = require("hop.op").with_defaults

local function zeros(...)
  return hop.zeros({ ... })
end

describe("adam_step", function()
  it("first moves each element by lr, against its gradient", function()
    local p, m, v = hop.tensor({ 1, 2, 3 }), zeros(3), zeros(3)
    local o = { lr = 0.25, beta1 = 0.5, beta2 = 0.75 }
    hop.adam_step(p, hop.tensor({ 4, -8, 0 }), m, v, 1, o)
    hop.assert_close(p, hop.tensor({ 0.75, 2.25, 3 }))
    expect.values({ 2, -4, 0 }, m)
    expect.values({ 4, 16, 0 }, v)
  end)

  it("leaves p alone at a rate of 0", function()
    local p = hop.tensor({ 1, 2 })
    expect.values({ 1, 2 }, p:adam_step(hop.tensor({ 0, 1 }), zeros(2), zeros(2), 1, { lr = 0 }))
  end)

  it("does not round its options to 16 bits, and may keep float32 state", function()
    local p, g = tensors.of("bfloat16", { 1 }), tensors.of("bfloat16", { 1 })
    local m, v = zeros(1), zeros(1)
    hop.adam_step(p, g, m, v, 1, { lr = 0.125 })
    expect.values({ 0.875 }, p, "bfloat16")
    hop.assert_close(v, hop.tensor({ 0.001 }))
  end)

  it("keeps a float16 v from 0 and from infinity", function()
    local p, g = tensors.of("float16", { 1, 1 }), tensors.of("float16", { 2 ^ -10, 2 ^ 14 })
    local m, v = p:zeros_like(), p:zeros_like()
    hop.adam_step(p, g, m, v, 1, { lr = 0.125 })
    expect.values({ 0.875, 0.875 }, p, "float16")
    expect.values({ 2 ^ -24, 65504 }, v, "float16")
    hop.adam_step(p, g:zeros_like(), m, v, 2, { lr = 0.125 })
    assert.is_true(p:at(0) < 0.875 and p:at(0) > 0.75 and p:at(1) < 0.875)
  end)

  it("refuses a step below 1 in a tensor, compiled or not, and leaves no NaN", function()
    local p, g, m, v = hop.ones({ 2 }), hop.ones({ 2 }), zeros(2), zeros(2)
    for _, f in ipairs({ hop.adam_step, hop.compile(hop.adam_step) }) do
      for _, step in ipairs({ 0, -1, 0 / 0 }) do
        expect.refusal("adam_step", "step must be at least 1", function()
          f(p, g, m, v, hop.tensor(step))
          hop.sync()
        end)
      end
    end
    assert.is_true(p:isfinite():all():item())
  end)

  it("refuses tensors that overlap, but takes the columns of one", function()
    local p, g, state = hop.ones({ 3 }), hop.ones({ 3 }), zeros(3, 2)
    local m, v = state[":, 0"], state[":, 1"]
    expect.refuses("adam_step", "m overlaps v", p, g, m, m, 1)
    expect.refuses("adam_step", "p overlaps lr", p, g, m, v, 1, { lr = p["0"] })
    expect.refuses("adam_step", "takes no out", p, g, m, v, 1, { out = p })
    hop.adam_step(p, g, m, v, 1, { beta1 = 0.5, beta2 = 0.75 })
    expect.values({ 0.5, 0.25 }, state["2"])
  end)
end)

describe("sgd_step", function()
  it("decays the weights into the velocity, and looks ahead if told to", function()
    local p, velocity = hop.tensor({ 8 }), hop.tensor({ 2 })
    local o = { lr = 0.5, momentum = 0.5, weight_decay = 0.25, nesterov = true }
    hop.sgd_step(p, hop.tensor({ 1 }), velocity, o)
    expect.values({ 4 }, velocity)
    expect.values({ 5.5 }, p)
  end)
end)

describe("an optimiser", function()
  for name, o in pairs({
    adam_step = { weight_decay = 0.125 },
    sgd_step = { momentum = 0.875, weight_decay = 0.125 },
  }) do
    local is_adam = name == "adam_step"
    ---Takes p and its state, and gives the arguments of a call.
    local function arguments(state, g, step, lr)
      local options = with_defaults(records[name], o)
      options.lr = lr
      if is_adam then
        return state[1], g, state[2], state[3], step, options
      end
      return state[1], g, state[2], options
    end

    it(
      name .. " follows its reference over 100 steps, in one launch each, compiled or not",
      function()
        local function start(place)
          local p = hop.linspace(-2, 2, 37, place)
          return { p, p:zeros_like(), is_adam and p:zeros_like() or nil }
        end
        local compiled = hop.compile(function(...)
          hop[name](arguments(...))
        end)
        local wanted, plain, traced = start({ dtype = "float64", device = "cpu" }), start(), start()
        for step = 1, 100 do
          local lr, g = 0.05 / step ^ 0.5, (wanted[1] * 3 + step):sin()
          wanted = { records[name].reference(arguments(wanted, g, step, lr)) }
          g = g:to("float32"):to(hop.device())
          local step_tensor, lr_tensor = hop.tensor(step, { dtype = "int64" }), hop.tensor(lr)
          local before = core.launches()
          hop[name](arguments(plain, g, step, lr))
          compiled(traced, g, step_tensor, lr_tensor)
          local checks = is_adam and 1 or 0 -- a compiled function's, of its step
          assert.is_true(not host.on_gpu or core.launches() - before == 2 + checks)
        end
        for i, tensor in ipairs(wanted) do
          local expected = tensor:to("float32"):to(hop.device())
          hop.assert_close(plain[i], expected, { rtol = 1e-5, atol = 2e-6 })
          hop.assert_close(traced[i], expected, { rtol = 1e-5, atol = 2e-6 })
        end
      end
    )
  end

  it("takes nests as hop.grad gives them, and skips a gradient of false", function()
    local model = { name = "net", layers = { { w = hop.tensor({ 1, 2 }) } }, fixed = hop.tensor(5) }
    local gradients = hop.grad(function(m)
      return (m.layers[1].w * m.fixed):sum()
    end)(model)
    gradients.fixed = false
    assert.equal(model, hop.sgd_step(model, gradients, { lr = 0.25 }))
    hop.compile(hop.sgd_step)(model, gradients, false, { lr = 0.25 })
    expect.values({ -1.5, -0.5 }, model.layers[1].w)
    expect.values(5, model.fixed)
  end)

  it("names the place where two nests differ, and changes nothing", function()
    local p = { a = hop.ones({ 2 }), b = hop.ones({ 2 }) }
    local g = { a = hop.ones({ 2 }), b = hop.ones({ 2 }) }
    expect.refuses("sgd_step", "g.b must be a tensor", p, { a = g.a }, { lr = 1 })
    local m, v = { a = zeros(2), b = zeros(2) }, { a = zeros(2), b = zeros(3) }
    expect.refuses("adam_step", "v.b must have shape [2], got [3]", p, g, m, v, 1)
    expect.values({ 1, 1 }, p.a)
  end)

  it("refuses a variable, and lets a pullback notice a step", function()
    local p, g = hop.ones({ 2 }), hop.ones({ 2 })
    expect.refusal("sgd_step", "being differentiated", hop.vjp, function(w)
      return hop.sgd_step({ w }, { g }, { lr = 1 })
    end, p)
    local _, pullback = hop.vjp(hop.sin, p)
    hop.sgd_step(p, g, zeros(2), { lr = 1, momentum = 0.5 })
    assert.error_matches(function()
      pullback(g)
    end, "was changed")
  end)

  if host.on_gpu then
    it("compiles one kernel for all steps and rates #hopsh", function()
      local folder = Folder.for_test(finally)
      local script = [[local function t() return hop.tensor { 1, 2 } end
        for step = 1, 4 do hop.adam_step(t(), t(), t(), t(), step, { lr = step - 1 }) end]]
      local command = ("XDG_CACHE_HOME=%s %s -e %s"):format(
        folder.root,
        host.hopsh,
        host.quote(script)
      )
      assert.equal(0, host.run(command).status)
      assert.equal(1, tonumber(folder:run "grep -rl hop_map . | wc -l"))
    end)
  end
end)
