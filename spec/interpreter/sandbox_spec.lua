-- Each clause of docs/sandbox.md, in a `hopsh --sandbox` of its own.
local Folder = require "spec.support.folder"
local hop = require "hop"
local host = require "spec.support.host"

-- A script that is not stopped would run for days, and `timeout` turns that into a failure.
local function hopsh(words, input)
  return host.run(("timeout 60 %s --device cpu %s"):format(host.hopsh, words), input)
end

local function output(code, options)
  local result = hopsh("--sandbox " .. (options or ""), code)
  assert.same({ 0, "" }, { result.status, result.stderr })
  return result.stdout
end

local function fails(code, fragment, options)
  local result = hopsh("--sandbox " .. (options or ""), code)
  assert.equal(1, result.status, code)
  assert.matches(fragment, result.stderr, 1, true)
  assert.equal("", result.stdout)
end

local function names_in(name)
  local code =
    "local t = {} for k in pairs(%s) do t[#t + 1] = k end table.sort(t) print(table.concat(t, ' '))"
  return output(code:format(name))
end

describe("hopsh --sandbox", function()
  it("runs -e and then a script, with its arguments", function()
    local folder = Folder.for_test(finally)
    for _, start in ipairs({ "", "\239\187\191", "#!/bin/hopsh\r\n", "\239\187\191#\n" }) do
      folder:write("s.lua", start .. "print(x, #arg, arg[-1], arg[2], ...)\r\n")
      local result = hopsh("--sandbox -e x=1 " .. folder:path "s.lua" .. " a -i")
      assert.same({ status = 0, stdout = "1\t2\tx=1\t-i\ta\t-i\n", stderr = "" }, result)
    end
  end)

  it("fails on a bad index that only a wait shows", function()
    local result = host.run(host.hopsh .. " --sandbox -e 'hop.ones({ 2 }):gather { 5 }'")
    assert.equal(1, result.status)
    assert.matches("gather: index 5", result.stderr)
  end)

  it("refuses what would run outside it, and limits that it does not have", function()
    for _, words in ipairs({
      "--sandbox -i",
      "--sandbox info",
      "--limit elements=5 check",
      "--limit seconds=1",
      "--limit=elements=0",
      "--limit elements=1.5",
      "--limit elements=99999999999999999999",
      "--limit",
    }) do
      assert.equal(2, hopsh(words).status, words)
    end
  end)
end)

describe("a sandbox's whitelist", function()
  it("has these globals", function()
    local expected = "_G _VERSION arg assert collectgarbage coroutine error getmetatable hop ipairs"
      .. " math next pairs pcall print rawequal rawget rawlen rawset require select setmetatable"
      .. " string table tonumber tostring type utf8 xpcall\n"
    assert.equal(expected, names_in "_G")
  end)

  it("has all of hop but these, as functions or as methods", function()
    local shown, missing = " " .. names_in("hop"):gsub("\n", " "), {}
    for name in pairs(hop) do
      missing[#missing + 1] = not shown:find(" " .. name .. " ", 1, true) and name or nil
    end
    table.sort(missing)
    local expected = "bench cache_limit data_ptr explain inspect kernel load save set_cache_limit"
      .. " set_threads stream threads"
    assert.equal(expected, table.concat(missing, " "))
    output(
      ("for name in (%q):gmatch '%%S+' do assert(not hop.ones({})[name]) end"):format(expected)
    )
  end)

  it("loads no module, and no bytecode", function()
    for _, name in ipairs({ "io", "debug", "package", "hop.core", "hop.files" }) do
      fails(("require %q"):format(name), "there is no module " .. name)
    end
    output "assert(require('hop.extra').outer(hop.ones { 2 }, hop.ones { 3 }):sum():item() == 6)"
    output "assert(require 'hop' == hop and not (string.dump or ('').dump or coroutine.close))"
    fails(string.dump(load "print(1)"), "attempt to load a binary chunk")
  end)

  it("has the makers, the views in pieces, and advice on options", function()
    local code = [[
      local t = hop.eye(2) * hop.linspace(1, 2, 2)
      print((t + t:ones_like()):flatten():windows(0, 2, 1):split(2)[2]:prod():item())
    ]]
    assert.equal("3.0\n", output(code))
    fails("hop.ones({ 2 }):split(1, { dim = 0 })", "did you mean")
  end)

  it("keeps the metatables of strings, tensors and hop to itself", function()
    local code =
      "print(getmetatable '', getmetatable(hop.ones {}), getmetatable(hop), getmetatable(_G))"
    assert.equal("string\thop.Tensor\tnil\tnil\n", output(code))
    fails("setmetatable(hop.ones {}, {})", "table expected")
  end)

  it("gives a script's callbacks nothing of hop's own", function()
    output [[
      local seen = {}
      local function crawl(value)
        if type(value) == "table" and not seen[value] then
          seen[value] = true
          crawl(getmetatable(value))
          for key, item in next, value do
            assert(key ~= "tensor_metatable" and key ~= "__gc" and key ~= "records", key)
            assert(type(item) ~= "userdata" or hop.is_tensor(item), key)
            crawl(key)
            crawl(item)
          end
        end
        return value
      end
      local function note(...) return crawl({ ... })[1] end
      local same =
        hop.op { name = "same", inputs = { "x" }, needs = {}, forward = note, backward = note }
      local x = hop.ones({ 2 }, { dtype = "float64" })
      crawl { _G, x.shape, hop.vjp(same, x), hop.gradcheck(same, { x }) }
      crawl { hop.grad(function(t) return same(note(t).x):sum() end) { x = x } }
      crawl { pcall(hop.op, {}) }
    ]]
  end)

  it("runs hop's lazily loaded modules, whatever a script does to its libraries", function()
    local code = [[
      local x, print, tostring, pairs, hop = hop.tensor { 1, 2 }, print, tostring, pairs, hop
      local grad, gradcheck, op = hop.grad, hop.gradcheck, hop.op
      local close, compile = hop.assert_close, hop.compile
      for _, library in pairs { string, table, math, hop, _G } do
        for name in pairs(library) do library[name] = nil end
      end
      local kernels = { { forward = function(t) return t * 2 end } }
      local double = op { name = "add", inputs = { "x" }, kernels = kernels }
      local function f(t) return t:exp():pad({ { 1, 1 } })["1:"]:amax() end
      local _, message = gradcheck(f, { x })
      close(grad(f)(x)["1"], compile(f)(x))
      print(message, tostring(double(x) + 1), (x:allclose(x + 1)))
    ]]
    assert.equal(
      "nil\ttensor([3., 5.], shape=[2], dtype=float32, device=cpu)\tfalse\n",
      output(code)
    )
    fails("hop.assert_close(hop.ones { 2 }, hop.zeros { 2 })", "assert_close: ")
  end)

  it("shows no address", function()
    local code =
      "local t = {} print(t, print) print(tostring(t), ('%s'):format(coroutine.running()))"
    assert.equal("table: #1\tfunction: #2\ntable: #1\tthread: #3\n", output(code))
    fails("string.format('%%%-20p', 'text')", "no %p")
    fails("print(math.randomseed())", "bad argument")
    fails("error(setmetatable({}, { __name = 'x' }))", "the error is a table value")
  end)

  it("zeroes new storage, on the default device", function()
    local code = "hop.ones({ 900 }):free() "
      .. "for _, x in ipairs(hop.empty({ 900 }):totable()) do assert(x == 0) end"
    assert.equal(0, host.run(host.hopsh .. " --sandbox", code).status)
  end)
end)

describe("a sandbox limits", function()
  it("Lua's memory, handles and tables of values included", function()
    for _, code in ipairs({
      "local s = 'x' while true do s = s .. s end",
      "string.rep('x', 2^30)",
      "hop.ones({}):expand({ 2^24 }):totable()",
      "hop.ones({ 2^24, 0 }):totable()",
      "local x, t = hop.ones { 1 }, {} for i = 1, 20000 do t[i] = x:flip {} end",
      "coroutine.wrap(function() local t while true do t = { t } end end)()",
    }) do
      fails(code, "not enough memory", "--limit lua-bytes=3000000")
    end
  end)

  it("tensor memory, after collecting garbage", function()
    local limit = "--limit tensor-bytes=1000000"
    fails(
      "local t = {} for i = 1, 99 do t[i] = hop.empty { 9999 } end",
      "limited to 1000000",
      limit
    )
    fails("hop.ones({}):expand({ 2^20 }):exp()", "limited to 1000000", limit)
    output(
      [[
      for i = 1, 99 do hop.empty { 1000 * i } end
      assert(hop.memory().peak <= 1e6 and hop.memory().cached <= 1e6)
    ]],
      limit
    )
  end)

  it("the elements of one op", function()
    output(
      [[
      local x = hop.ones { 1 }
      local wide, indices = x:expand { 1001 }, hop.zeros({ 1 }, { dtype = "int64" }):expand { 1001 }
      for i, f in ipairs {
        function() return wide:sum() end,
        function() return wide:clone() end,
        function() return wide:totable() end,
        function() return wide:equal(wide) end,
        function() return x:pad { { 1000, 0 } } end,
        function() return x:expand({ 1001, 1001 }):trace() end,
        function() return hop.empty({ 1, 0 }):gather(indices) end,
        function() return hop.gather_backward(wide, indices, { 1 }) end,
        function() return hop.compile(hop.sum)(wide) end,
        function() return hop.rand { 1001 } end,
      } do
        local _, message = pcall(f)
        assert(tostring(message):find "at most 1000 elements", i)
      end
      assert(x:expand({ 1000 }):sum():item() == 1000)
      assert(#tostring(x:expand { 2^29, 2^29 }) < 1000)
    ]],
      "--limit elements=1000"
    )
  end)

  it("patterns that backtrack, or that are long", function()
    fails("('a'):rep(9999):find('^(.-)[' .. ('x'):rep(9999) .. ']')", "too many steps")
    fails("('('):rep(99999):gsub('%b()', '')", "too many steps")
    fails("('a'):rep(2^20):find(('a'):rep(2^19) .. 'b', 1, true)", "too many to try")
    fails("('a'):rep(2^20):gsub('', ('%0'):rep(2^19))", "too many to try")
    fails("return hop.ones({ 1 })[('1'):rep(99999) .. 'x']", "index: ")
  end)

  it("what the collector would run or wait for", function()
    fails("setmetatable({}, { __gc = true })", "no __gc")
    fails("setmetatable({}, { __mode = 'k' })", "no __mode")
    fails("collectgarbage 'stop'", "the option must be")
    output [[
      local late = {}
      local t = setmetatable({ x = hop.ones {}, [{}] = 1 }, late)
      late.__mode, late.__gc = "k", function() while true do end end
      collectgarbage()
      assert(next(t, (next(t))) and ("").rep("", 2^62) == "")
      local disguised = setmetatable({ hop.ones {} }, { __metatable = late })
      local _, message = pcall(hop.vjp, hop.sum, disguised)
      assert(message:find "no __", message)
    ]]
  end)
end)

describe("a sandbox's time limit stops", function()
  local PRELUDE = [[
    local function spin() while true do end end
    local function closing(f) return setmetatable({}, { __close = f }) end
    local function nest(n)
      local _ <close> = closing(spin)
      return n > 0 and nest(n - 1) or spin()
    end
    local function huge() return 2^31 - 2 end
    local endless = setmetatable({}, { __len = huge, __index = rawlen, __newindex = rawequal })
    local t = {}
  ]]

  it("many pending __close when Lua's memory is full", function()
    local code = [[
      local function fill() while true do t = { t } end end
      local finish = spin
      function spin() pcall(fill) finish() end
      nest(20000)
    ]]
    fails(PRELUDE .. code, "past its limit", "--limit lua-bytes=24000000 --limit milliseconds=500")
  end)

  for name, code in pairs({
    ["a loop"] = "spin()",
    ["a loop of pcalls"] = "while true do pcall(spin) end",
    ["a script that catches the error last"] = "return pcall(spin)",
    ["a message handler"] = "xpcall(error, spin)",
    ["the handler of the stop itself"] = "xpcall(spin, spin)",
    ["__close"] = "local _ <close> = closing(spin) spin()",
    ["many pending __close"] = "nest(5000)",
    ["coroutines"] = "while true do coroutine.resume(coroutine.create(spin)) end",
    ["a dead coroutine's __close"] = "coroutine.wrap(nest)(0)",
    ["table.move"] = "table.move({}, 1, 2^62, 2)",
    ["table.insert"] = "table.insert(endless, 1, 0)",
    ["table.remove"] = "table.remove(endless, 1)",
    ["a false border"] = "for i = 60, 0, -1 do t[1 << i] = 1 end table.insert(t, 1, 0)",
    ["table.concat"] = "table.concat(endless)",
    ["table.sort"] = "local s = ('a'):rep(2^22) for i = 1, 50000 do t[i] = s end table.sort(t)",
    ["a greedy pattern"] = "for _ in ('a'):rep(99):gmatch(('a*'):rep(20) .. 'b') do end",
    ["a lazy pattern"] = "return ('a'):rep(99):match(('a-'):rep(20) .. 'b')",
    ["the parser"] = "return x" .. (" and x"):rep(1000000),
    ["a loop of ops"] = "local x = hop.ones { 999 } while true do pcall(hop.exp, x) end",
    ["one long sum of picks"] = [[local pick = hop.zeros({ 1 }, { dtype = "int64" })
      hop.gather_backward(hop.ones({ 1 }):expand { 2^40 }, pick:expand { 2^40 }, { 1 })]],
    ["one long op"] = "hop.ones({ 999 }):expand({ 2^40, 999 }):sum()",
    ["one long product"] = [[t = hop.ones({ 2048, 2048 }, { dtype = "int8" })
      t:expand({ 8, 2048, 2048 }):matmul(t)]],
    ["one long product of floats"] = [[
      t = hop.ones({ 2^21 }):as_strided({ 2^16, 8, 2^17 }, { 8, 2^17, 1 }, 0)
      t:matmul(t:transpose(1, 2))]],
    ["one long composite of one number"] = "hop.ones({}):expand({ 2^20, 2^20 }):var { axes = 1 }",
    ["one long convolution"] = [[t = hop.ones { 1, 1, 1 }
      t:expand({ 1, 1, 2^30 + 9999 }):conv(t:expand { 1, 1, 2^30 })]],
    ["one long gradient of a filter"] = [[t = hop.ones({ 1, 1, 1 }):expand { 1, 1, 2^30 }
      hop.conv_weight_backward(t["..., 999:"], t, { 1, 1, 1000 })]],
    ["one long selection"] = "hop.ones({ 2^21 }):expand({ 2^18, 2^21 }):median()",
    ["shared rows"] = [[t = 1
      for depth = 1, 16 do
        local rows = {}
        for i = 1, depth > 13 and 640 or 1 do rows[i] = t end
        t = rows
      end
      hop.tensor(t, { dtype = "uint8" })]],
    ["hop.compile"] = "hop.compile(function(x) while true do x = x + 1 end end)(hop.ones {})",
  }) do
    it(name, function()
      fails(
        PRELUDE .. code,
        "past its limit of 60 ms",
        "--limit milliseconds=60 --limit elements=" .. math.maxinteger
      )
    end)
  end
end)
