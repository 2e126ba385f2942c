-- What a script can do with a host's memory. lender.c runs the scenario that the argument names.
local hop = require "hop"

local revoke, scenarios = rawget(_G, "revoke"), {}

local function lend(t, o)
  o = o or {}
  return rawget(_G, "lend")(t, o.read_only or false, o.at_start or false)
end

local function raises(words, f, ...)
  local ok, message = pcall(f, ...)
  assert(not ok and message:find(words, 1, true), ok and "no error" or message)
end

local function same(a, b)
  hop.assert_close(a, b, { rtol = 0, atol = 0 })
end

local function copier()
  return hop.kernel({
    name = "copier",
    args = { "in x", "inout y" },
    source = "Index i = thread_index(); y[i] = x[i];",
  })
end

function scenarios.cannot_write_what_is_read_only()
  local values = hop.tensor({ 1, 2, 3 })
  local x = lend(values, { read_only = true })
  for _, t in ipairs({ x, x["::-1"], x:to "float32", x:contiguous(), hop.stop_gradient(x) }) do
    raises("read-only", t.fill, t, 0)
    raises("read-only", t.copy_from, t, values)
    raises("read-only", hop.neg, values, { out = t })
    raises("read-only", function()
      t["0"] = 0
    end)
    local copy = hop.compile(hop.copy_from)
    copy(values:clone(), values)
    raises("copy_from: the destination is read-only", copy, t, values)
    if t.device ~= "cpu" then
      raises("copier: y is read-only", copier(), values, t)
      raises(
        "copier",
        hop.compile(function(y)
          copier()(values, y)
        end),
        t
      )
    end
  end
  local function identity(t)
    return t, x
  end
  for _, result in ipairs({ hop.compile(identity)(x) }) do
    result:fill(0) -- a copy
  end
  same(hop.grad(hop.sum)(x), hop.ones({ 3 }))
  same(x, values)
end

function scenarios.finds_a_revoked_tensor_freed_everywhere()
  local x, own = lend(hop.tensor({ 1, 2, 3 })), hop.tensor({ 1, 1, 1 })
  local view = x["::-1"]
  local _, pullback = hop.vjp(hop.mul, own, x)
  local captor, negate =
    hop.compile(function(t)
      return t * view
    end), hop.compile(function(t)
      return -t
    end)
  for _ = 1, 3 do
    same(captor(own), view)
    same(negate(x), -x)
    same(pullback(own), x)
  end
  local queued = captor(own)
  revoke(x)
  same(queued, hop.tensor({ 3, 2, 1 }))
  for _, t in ipairs({ x, view }) do
    for _, f in ipairs({ hop.totable, hop.clone, hop.sum, hop.data_ptr, negate, captor }) do
      raises("freed", f, t)
    end
    raises("freed", hop.neg, own, { out = t })
    raises("freed", copier(), t, own)
  end
  raises("freed", pullback, own)
  raises("freed", captor, own)
  x:free()
  same(negate(own), -own)
end

function scenarios.has_a_pullback_notice_a_write_through_another_loan()
  local wrap_again, memory, dy = rawget(_G, "wrap_again"), lend(hop.ones({ 4 })), hop.ones({ 2 })
  local _, pullback = hop.vjp(hop.sin, wrap_again(memory[":2"]))
  wrap_again(memory["2:"]):fill(0):free()
  wrap_again(memory):free()
  same(pullback(dy), dy:cos())
  local other = wrap_again(memory["1:"]):fill(2)
  raises("was changed", pullback, dy)
  other:free()
  raises("was changed", pullback, dy)
end

function scenarios.survives_a_revoking_in_the_middle_of_a_trace()
  local x = lend(hop.tensor({ 1, 2, 3 }))
  local handle = x["0:"]
  local f = hop.compile(function(t)
    local y = t * x
    require("hop.core").programs.untraced(function()
      revoke(handle)
    end)
    return y
  end)
  raises("freed", f, hop.ones({ 3 }))
end

function scenarios.sees_nothing_in_the_gaps()
  local given = hop.arange(4000, { device = "cpu" }):reshape({ 50, 80 })["::-1, 0:60:2"]
  local x = lend(given)
  assert(tostring(x) == tostring(given))
  same(
    x:as_strided({ 3 }, { -78 }),
    hop.tensor({ 3920, 3842, 3764 }, { dtype = "int64", device = "cpu" })
  )
  raises("the elements that the host gave", x.as_strided, x, { 2 }, { 1 })
  raises("the elements that the host gave", x.as_strided, x, { 31 }, { 2 }, 0)
  raises("the elements that the host gave", x.as_strided, x, {}, {}, 1)
  raises("leave the storage", x.as_strided, x, {}, {}, 3979)
end

local PICKS = { 2, 0, -1, 2 }
local OPS = {
  hop.clone,
  hop.abs,
  hop.sum,
  hop.amax,
  hop.argmin,
  hop.trace,
  hop.matrix_diag_part,
  hop.compile(function(x)
    return hop.maximum(x, x:flip()):sum({ axes = 0 })
  end),
  function(x)
    return x:to "float64"
  end,
  function(x)
    return x:sum({ axes = 0 })
  end,
  function(x)
    return x:amin({ axes = 1 })
  end,
  function(x)
    return x:pad({ { 1, 0 }, { 2, 1 } })
  end,
  function(x)
    return x:gather(PICKS, { axis = 1 })
  end,
  function(x)
    return x.dtype:find "float" and x:gather_backward(hop.arange(x:size(0)), x.shape) or x
  end,
}

-- hop's own blocks are rounded up, and would hide a vector that reaches past the end.
function scenarios.stays_between_the_first_byte_and_the_last()
  hop.set_device "cpu"
  for _, dtype in ipairs({ "uint8", "float16", "float32", "float64", "int32" }) do
    for _, shape in ipairs({ { 3, 3 }, { 5, 17 }, { 67, 3 }, { 33, 129 } }) do
      local wide = hop.randint(0, 9, { shape[1], 2 * shape[2] }, { dtype = dtype })
      local dense = wide[":, ::2"]:clone()
      for _, x in ipairs({ dense, dense:flip(), dense:transpose(0, 1), wide[":, ::2"] }) do
        for _, at_start in ipairs({ false, true }) do
          local lent = lend(x, { read_only = true, at_start = at_start })
          for _, op in ipairs(OPS) do
            same(op(lent), op(x))
          end
          local out = lend(x, { at_start = at_start })
          same(hop.add(x, 1, { out = out }), x + 1)
          same(out:copy_from(x:clone()), x)
          same(out:fill(1), hop.ones(x.shape, { dtype = dtype }))
        end
      end
    end
  end
end

scenarios[...]()
