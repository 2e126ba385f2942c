-- A sandbox's stand-ins answer as Lua's own functions do.
local library = require "hop.sandbox.library"
local patterns = require "hop.sandbox.patterns"

describe("the rehearsal of a pattern", function()
  local PIECES = {}
  for piece in
    ([=[a a b . %a %A %( [ab] [^a] []] [^]a] [a%]] [a-c] * * + - - ? ( ( ) ) () %1 %2 %0 %b()
    %bab %baa %f[a] %f[^a] $ ^ ] % [ %b %f]=]):gmatch "%S+"
  do
    PIECES[#PIECES + 1] = piece
  end
  local LETTERS = { "a", "a", "a", "b", "b", "(", ")", "]", "$", "^", "*", "\0" }

  local function some(pieces, most)
    local text = ""
    for _ = 1, math.random(0, most) do
      text = text .. pieces[math.random(#pieces)]
    end
    return text
  end

  -- If it found a match where Lua finds none, Lua would go on to do work that was never counted.
  it("finds the matches that Lua finds", function()
    math.randomseed(8)
    local matched = 0
    for _ = 1, 20000 do
      local subject, pattern = some(LETTERS, 8), some(PIECES, 6)
      local anchored = pattern:sub(1, 1) == "^"
      local function rehearse(most)
        local body = pattern:sub(anchored and 2 or 1)
        return patterns.rehearse(subject, body, 1, most, anchored, function() end)
      end
      local valid, _, count = pcall(string.gsub, subject, pattern, "")
      if valid and pcall(string.match, subject, pattern) then
        local case = ("%q in %q"):format(pattern, subject)
        assert(rehearse(math.huge) == count, case)
        if count > 0 then
          matched = matched + 1
          assert(select(2, rehearse(1)) == select(2, subject:find(pattern)) + 1, case)
        end
      end
    end
    assert.is_true(matched > 2000)
  end)

  it("lets everyday patterns through long text", function()
    local text = ("key_1 = some value\n"):rep(2000)
    assert.equal(2000, select(2, library.string.gsub(text, "([%w_]+)%s*=%s*(.-)\n", "%2")))
    assert.equal(#text - 1, #library.string.match(text, "^%s*(.-)%s*$"))
  end)
end)

describe("a sandbox's library", function()
  it("gives what Lua's gives", function()
    local function long()
      return setmetatable({ 3, 1, 2 }, { __index = { [4] = 9 } })
    end
    for _, case in ipairs({
      { "table", "insert", long, 2, 7 },
      { "table", "insert", long, 7 },
      { "table", "insert", long, 9, 7 },
      { "table", "remove", long, 1 },
      { "table", "concat", long, ",", 2, 4 },
      { "table", "unpack", long, 2, 5 },
      { "table", "move", long, 1, 4, 2 },
      { "table", "move", long, 1, 2, 2, long },
      { "table", "sort", long },
      { "string", "rep", "", 3, "," },
      { "string", "rep", "", 3 },
      { "string", "rep", "", 1.5 },
      { "string", "find", "a.b", ".", -2, true },
      { "string", "match", 12345, "%d(%d)", 2 },
      { "string", "gsub", "abc", "%w", { a = "1", b = false }, 2 },
      { "string", "format", "%%p %5s %s %q", false, nil, 1 },
      { "_G", "xpcall", error, string.upper, "told" },
      { "_G", "xpcall", select, print, 2, "a", nil, "c" },
    }) do
      local function outcome(libraries)
        local arguments = table.pack(table.unpack(case, 3, 7))
        for i = 1, 5 do
          arguments[i] = arguments[i] == long and long() or arguments[i]
        end
        while arguments[arguments.n] == nil do
          arguments.n = arguments.n - 1
        end
        local results =
          { pcall(libraries[case[1]][case[2]], table.unpack(arguments, 1, arguments.n)) }
        return { results[1] and results, arguments }
      end
      assert.same(outcome(_G), outcome(library), case[2])
    end
  end)

  it("has classes, protected metatables and coroutines", function()
    local set, Class = library._G.setmetatable, { __len = rawlen, kind = "class" }
    local object = set({}, Class)
    Class.__index = Class
    assert.same({ "class", true }, { object.kind, getmetatable(object) == Class })
    assert.is_nil(getmetatable(set(object, nil)))
    assert.has_error(function()
      set(set({}, { __metatable = false }), {})
    end, "cannot change a protected metatable")

    local next_value = library.coroutine.wrap(function(a)
      error({ coroutine.yield(a + 1) })
    end)
    assert.equal(2, next_value(1))
    assert.same({ false, { 5 } }, { pcall(next_value, 5) })
  end)
end)
