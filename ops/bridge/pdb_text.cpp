/* Mends the text of a PDB file where gemmi would misread it: blank or garbled numbers, which it takes for 0; missing
 * elements; and chains that share their name and their numbers. */
#include "bridge/internal.hpp"

#include <gemmi/resinfo.hpp>

#include <set>

namespace bridge {

using gemmi::fail;
using std::string;

/* "X" is how the archive spells an atom that the depositor could not identify. */
void check_element(const string &symbol, const string &place) {
    if (symbol != "X" && (symbol.size() > 2 || gemmi::Element(symbol) == gemmi::El::X))
        fail(place + " has the unknown element '" + symbol + "'");
}

void check_number(const string &text, const char *what, const string &place) {
    char *end = nullptr;
    double value = std::strtod(text.c_str(), &end);
    if (text.empty() || *end || !std::isfinite(value))
        fail(place + " has '" + text + "' for its " + what + ", which is not a number");
}

namespace {

using Lines = std::vector<string>;

enum { NAME = 12, RESIDUE = 17, CHAIN = 21, SEGMENT = 72, ELEMENT = 76 }; /* columns, from 0 */

bool is_atom(const string &line) {
    return is_record(line, {"ATOM", "HETATM"});
}

void mend_atom_line(string &line, const string &place) {
    if (line.size() < 54)
        fail(place + " is cut short");
    line.resize(80, ' ');
    auto field = [&](size_t start, size_t width) { return gemmi::trim_str(line.substr(start, width)); };
    if (field(54, 6).empty())
        line.replace(54, 6, "  1.00");
    if (field(60, 6).empty())
        line.replace(60, 6, " 20.00");
    for (size_t start : {30, 38, 46})
        check_number(field(start, 8), "coordinate", place);
    check_number(field(54, 6), "occupancy", place);
    check_number(field(60, 6), "B", place);
    /* Files from before 1996 end each line with the entry's name and a line number. */
    if (gemmi::is_digit(line[79]) && line[78] != '+' && line[78] != '-')
        line.replace(72, 8, 8, ' ');
    if (!field(76, 2).empty())
        check_element(field(76, 2), place);
}

string letters_of(const string &name) {
    const auto is_letter = [](char c) { return std::isalpha(static_cast<unsigned char>(c)); };
    const auto first = std::find_if(name.begin(), name.end(), is_letter);
    return gemmi::to_upper(string(first, std::find_if_not(first, name.end(), is_letter)));
}

/* By rights a symbol of one letter stands in the name's second column, but many programs align names otherwise. */
string element_by_residue(const string &line, bool is_aligned) {
    static const std::map<string, string> ions = {
        {"SOD", "NA"}, {"POT", "K"}, {"CLA", "CL"}, {"CAL", "CA"}, {"IOD", "I"}};
    static const std::set<string> unmistakable = {"BR", "CL", "FE", "ZN", "MG", "MN", "SE", "CU"};
    const string residue = gemmi::trim_str(line.substr(RESIDUE, 3));
    string name = letters_of(line.substr(NAME, 4));
    const gemmi::ResidueInfo kind = gemmi::find_tabulated_residue(residue);
    const bool is_symbol = name.size() == 2 && gemmi::Element(name) != gemmi::El::X;
    if (ions.count(residue) && (name == residue || name == ions.at(residue)))
        return ions.at(residue);
    if (is_symbol && (name == letters_of(residue) || unmistakable.count(name)))
        return name;
    const bool is_polymer = kind.is_amino_acid() || kind.is_nucleic_acid();
    const bool stands_out = is_aligned && !is_polymer && std::isalpha(line[NAME]) && line[NAME + 3] == ' ';
    return is_symbol && stands_out ? name : name.substr(0, 1);
}

void supply_elements(Lines &lines) {
    const bool is_aligned =
        std::any_of(lines.begin(), lines.end(), [](const string &line) { return is_atom(line) && line[NAME] == ' '; });
    for (string &line : lines) {
        if (!is_atom(line) || line.compare(ELEMENT, 2, "  ") != 0)
            continue;
        const string symbol = element_by_residue(line, is_aligned);
        line.replace(ELEMENT + 2 - symbol.size(), symbol.size(), symbol);
    }
}

string residue_of(const string &line) {
    return line.substr(RESIDUE, 10) + line.substr(SEGMENT, 4);
}

/* gemmi would merge a residue into an earlier one of the same name, chain and number. So what follows a TER gets a
 * chain of its own if it repeats one. */
void part_chains(Lines::iterator begin, Lines::iterator end) {
    string unused = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    for (auto line = begin; line != end; ++line)
        if (is_atom(*line))
            unused.erase(std::remove(unused.begin(), unused.end(), (*line)[CHAIN]), unused.end());
    std::set<string> earlier; /* atoms: conformers may be listed apart */
    const auto atom_of = [](const string &line) { return line.substr(NAME, 5) + residue_of(line); };
    while (begin != end) {
        const auto stop =
            std::find_if(begin + 1, end, [](const string &line) { return gemmi::starts_with(line, "TER"); });
        const auto repeat = std::find_if(
            begin, stop, [&](const string &line) { return is_atom(line) && earlier.count(atom_of(line)); });
        if (repeat != stop && unused.empty())
            fail("it repeats residue ", gemmi::trim_str(residue_of(*repeat)),
                 ", and has more chains than names; name them");
        const char shared = repeat == stop ? '\0' : (*repeat)[CHAIN];
        for (; begin != stop; ++begin) {
            if (is_atom(*begin) && (*begin)[CHAIN] == shared)
                (*begin)[CHAIN] = unused[0];
            if (is_atom(*begin))
                earlier.insert(atom_of(*begin));
        }
        unused.erase(0, shared ? 1 : 0);
    }
}

} // namespace

string mended_pdb(FileBytes file) {
    Lines lines = gemmi::split_str(string(file.bytes, size_t(file.size)), '\n');
    for (size_t i = 0; i < lines.size(); i++) {
        if (gemmi::ends_with(lines[i], "\r"))
            lines[i].pop_back();
        if (is_atom(lines[i]))
            mend_atom_line(lines[i], "the atom in line " + std::to_string(i + 1));
    }
    supply_elements(lines);
    for (auto begin = lines.begin(); begin != lines.end();) {
        const auto end =
            std::find_if(begin + 1, lines.end(), [](const string &line) { return gemmi::starts_with(line, "MODEL"); });
        part_chains(begin, end);
        begin = end;
    }
    return gemmi::join_str(lines, '\n') + '\n';
}

} // namespace bridge
