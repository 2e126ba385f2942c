local case_table = require "spec.bench.modules" "case_table"

describe("a case table", function()
  local PLAIN = "op,direction,dtype,shape,pads\npad,fwd,float16,3 40,1 2 0 -1\n"
  local PAD = {
    row = 0,
    op = "pad",
    direction = "fwd",
    dtype = "float16",
    shape = { 3, 40 },
    pads = { { 1, 2 }, { 0, -1 } },
    layout = "contiguous",
    distribution = "uniform",
    batch_dims = 0,
  }

  for form, text in pairs({
    ["plain text"] = PLAIN,
    ["no last newline"] = PLAIN:sub(1, -2),
    ["a byte order mark and CRLF"] = "\u{FEFF}" .. PLAIN:gsub("\n", "\r\n"),
    ["carriage returns alone"] = PLAIN:gsub("\n", "\r"),
    ["semicolons"] = "sep=;\n" .. PLAIN:gsub(",", ";"),
    ["tabs"] = PLAIN:gsub(",", "\t"),
    ["quotes"] = PLAIN:gsub("[^,\n]+", '"%0"'),
    ["capitals and spaces"] = PLAIN:upper():gsub(",", " , "),
    ["a title, a comment and empty rows"] = "My cases\n\n" .. PLAIN .. ",,,,\n# the end\n\n",
    ["other columns, in another order"] = "note,pads,shape,dtype,direction,op\n"
      .. '"a, ""b""\nc",1 2 0 -1,3 40.0,float16,fwd,pad\n',
  }) do
    it("is read from " .. form, function()
      assert.same({ PAD }, case_table.parse(text))
    end)
  end

  for message, row in pairs({
    ["line 3: op must be one of .* got 'pat'"] = "pat,fwd,float16,3,1 1",
    ["line 3: dtype is empty"] = "pad,fwd,,3,1 1",
    ["line 3: pads is empty"] = "pad,fwd,float16,3",
    ["line 3: indices_shape is empty"] = "gather,fwd,float16,3",
    ["line 3: shape must be plain integers .* got '1,024'"] = 'pad,fwd,float16,"1,024",1 1',
    ["line 3: shape must be plain integers .* got '1 024'"] = "pad,fwd,float16,1 024,1 1",
    ["line 3: shape must be plain integers .* got '1.000'"] = "pad,fwd,float16,1.000,1 1",
    ["line 3: pads needs two amounts for each axis, got '1'"] = "pad,fwd,float16,3,1",
    ["line 3: the row has more cells than the header"] = "pad,fwd,float16,3,1 1,7",
    ["line 3: a quote is never closed"] = 'pad,fwd,float16,"3,1 1',
  }) do
    it("is refused with " .. message, function()
      assert.error_matches(function()
        case_table.parse(PLAIN .. row)
      end, message)
    end)
  end

  it("is refused without a header, or in UTF-16", function()
    assert.error_matches(function()
      case_table.parse "pad,fwd,float16,3"
    end, "found no header with the columns op, direction, dtype, shape")
    assert.error_matches(function()
      case_table.parse(PLAIN:gsub(".", "%0\0"))
    end, "save it as CSV UTF%-8")
  end)

  it("holds all of MIOpen's cases", function()
    local cases = case_table.read "scripts/bench/cases/miopen.csv"
    assert.equal(455, #cases)
    assert.equal(454, cases[455].row)
    assert.same({ 34, 4 }, cases[1].shape)
  end)
end)
