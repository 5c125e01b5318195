/* The bonds between residues that no polymer accounts for: those that the file lists, and those that it leaves out. */
#include "bridge/topology.hpp"

#include <gemmi/calculate.hpp>
#include <gemmi/resinfo.hpp>

#include <set>

namespace bridge {

namespace {

using gemmi::CRA;
using gemmi::El;
using std::string;

/* Beyond the sum of the covalent radii, in angstroms. A missing leaving group makes a bond likelier. */
constexpr double SLACK = 0.3, SLACK_FOR_LEAVING_GROUP = 0.6, SHORTEST_BOND = 0.9, LONGEST_LISTED = 4;
constexpr double METAL_SLACK = 0.5, LONGEST_DISULFIDE = 2.5, OXYGENS_OF_ONE_GROUP = 2.4;
constexpr double LEAST_ANGLE = 95, LEAST_ANGLE_FOR_LEAVING_GROUP = 70; /* degrees */
constexpr double SEVERE_CLASH = 2;
constexpr int MOST_BONDS_BETWEEN_RESIDUES = 2; /* any more are a clash */
constexpr int MOST_NAMED = 8;

double length_of(const AtomPair &pair) {
    return pair[0].atom->pos.dist(pair[1].atom->pos);
}

bool is_standard(const CRA &at) {
    return gemmi::find_tabulated_residue(at.residue->name).is_standard();
}

bool is_donor(const gemmi::Atom &atom) {
    return atom.element == El::N || atom.element == El::O || atom.element == El::S || atom.element == El::Se;
}

bool are_named(const AtomPair &pair, const char *one, const char *other) {
    const string &a = pair[0].atom->name, &b = pair[1].atom->name;
    return (a == one && b == other) || (a == other && b == one);
}

bool is_backbone_bond(const AtomPair &pair) {
    return are_named(pair, "C", "N") || are_named(pair, "O3'", "P");
}

/* Of a carboxylate's or a phosphate's oxygens, one that is clearly further than another is not bound. */
bool binds_metal(const CRA &metal, const CRA &donor) {
    const double length = metal.atom->pos.dist(donor.atom->pos);
    const double ideal = metal_bond(metal.atom->element.atomic_number(), donor.atom->element.atomic_number()).length;
    const bool is_amide = donor.atom->name == "N" && is_standard(donor);
    for (const gemmi::Atom &other : donor.residue->atoms)
        if (is_donor(other) && other.same_conformer(*donor.atom) &&
            other.pos.dist(donor.atom->pos) < OXYGENS_OF_ONE_GROUP && other.pos.dist(metal.atom->pos) < length - 0.25)
            return false;
    return is_donor(*donor.atom) && std::fabs(length - ideal) < (is_amide ? SLACK / 2 : METAL_SLACK);
}

/* What a ligand can reach on a standard residue. */
bool is_reactive(const CRA &at) {
    const string &name = at.atom->name;
    return !is_standard(at) || name == "C" || name == "P" || (is_donor(*at.atom) && name != "O");
}

/* Sugars and cofactors also bind to these, though seldom. */
bool is_in_aromatic_ring(const CRA &at) {
    return gemmi::in_vector(at.residue->name, {"HIS", "PHE", "TRP", "TYR"}) && at.atom->name.size() > 1 &&
           std::strchr("DEZH", at.atom->name[1]);
}

/* Whether one atom takes the place of a neighbour that the other's dictionary has and the model lacks. */
bool is_substitution(const AtomPair &pair, const gemmi::MonLib &library) {
    const auto lacks_neighbour = [&](const CRA &at) {
        return missing_neighbours(library.monomers.at(at.residue->name), *at.residue, *at.atom) > 0;
    };
    return (is_donor(*pair[0].atom) && lacks_neighbour(pair[1])) ||
           (is_donor(*pair[1].atom) && lacks_neighbour(pair[0]));
}

/* The least angle, in degrees, that a bond to `end` would make with the vertex's own bonds. */
double least_angle(const CRA &vertex, const gemmi::Atom &end, const gemmi::MonLib &library) {
    const gemmi::Restraints &own = library.monomers.at(vertex.residue->name).rt;
    double least = 180;
    for (const gemmi::Atom &other : vertex.residue->atoms)
        if (!other.is_hydrogen() && other.same_conformer(*vertex.atom) && other.same_conformer(end) &&
            own.are_bonded(other.name, vertex.atom->name))
            least = std::min(least, gemmi::deg(gemmi::calculate_angle(other.pos, vertex.atom->pos, end.pos)));
    return least;
}

bool is_covalent(const AtomPair &pair, const gemmi::MonLib &library) {
    const gemmi::Atom &a = *pair[0].atom, &b = *pair[1].atom;
    const double length = length_of(pair), excess = length - a.element.covalent_r() - b.element.covalent_r();
    const auto is_sulphur = [](const gemmi::Atom &atom) { return atom.element == El::S || atom.element == El::Se; };
    if (length < SHORTEST_BOND || pair[0].residue->is_water() || pair[1].residue->is_water())
        return false;
    if (is_donor(a) && is_donor(b))
        return is_sulphur(a) && is_sulphur(b) && length < LONGEST_DISULFIDE;
    const bool substitutes = is_substitution(pair, library);
    if (std::min(least_angle(pair[0], b, library), least_angle(pair[1], a, library)) <
        (substitutes ? LEAST_ANGLE_FOR_LEAVING_GROUP : LEAST_ANGLE))
        return false;
    if (is_standard(pair[0]) && is_standard(pair[1]))
        return substitutes && excess < SLACK && a.name != "O" && b.name != "O";
    if (!is_reactive(pair[0]) || !is_reactive(pair[1]))
        return is_in_aromatic_ring(pair[is_reactive(pair[0])]) && std::fabs(excess) < SLACK / 3;
    return substitutes ? excess < SLACK_FOR_LEAVING_GROUP : std::fabs(excess) < SLACK;
}

bool is_bonded(const AtomPair &pair, const gemmi::MonLib &library) {
    const bool metals[2] = {pair[0].atom->element.is_metal(), pair[1].atom->element.is_metal()};
    if (metals[0] || metals[1])
        return metals[0] != metals[1] && binds_metal(pair[metals[1]], pair[metals[0]]);
    return is_covalent(pair, library);
}

/* A record with no conformer stands for each. One through symmetry is left to `contacts`. */
std::vector<AtomPair> listed_links(const OwnedModel &model, size_t member, const std::vector<CRA> &atoms,
                                   Findings &findings) {
    const auto conformers = [&](const gemmi::AtomAddress &end) {
        std::vector<CRA> found;
        if (const gemmi::Residue *residue = model.structure.models[member].find_cra(end, true).residue)
            for (const gemmi::Atom &atom : residue->atoms)
                if (atom.name == end.atom_name && (!end.altloc || !atom.altloc || atom.altloc == end.altloc) &&
                    atoms[size_t(atom.serial)].atom)
                    found.push_back(atoms[size_t(atom.serial)]);
        return found;
    };
    std::vector<AtomPair> links;
    for (const gemmi::Connection &link : model.structure.connections) {
        if (link.type == gemmi::Connection::Hydrog || link.asu == gemmi::Asu::Different || link.link_id == "gap")
            continue;
        for (const CRA &a : conformers(link.partner1)) {
            for (const CRA &b : conformers(link.partner2)) {
                if (length_of({a, b}) > LONGEST_LISTED)
                    findings.warnings += "the link of " + link.partner1.str() + " to " + link.partner2.str() +
                                         " is too long to be true, and is left out\n";
                else if (a.atom != b.atom && a.atom->same_conformer(*b.atom))
                    links.push_back({a, b});
            }
        }
    }
    return links;
}

bool has_metal(const AtomPair &pair) {
    return pair[0].atom->element.is_metal() || pair[1].atom->element.is_metal();
}

bool is_severe_clash(const AtomPair &pair) {
    return length_of(pair) < SEVERE_CLASH && !has_metal(pair) && !are_neighbours_in_polymer(pair) &&
           pair[0].atom->occ + pair[1].atom->occ > 1.01 && !pair[0].residue->is_water() && !pair[1].residue->is_water();
}

/* A ligand that runs through other atoms is misplaced, so some of its contacts look like bonds by chance. */
std::vector<AtomPair> close_links(const std::vector<CRA> &atoms, const RestraintChoice &choice,
                                  const gemmi::MonLib &library) {
    std::vector<AtomPair> links;
    std::map<std::pair<const gemmi::Residue *, const gemmi::Residue *>, std::set<string>> between;
    std::set<const gemmi::Residue *> clashing;
    for (const int32_t *ends = choice.close_pairs; ends < choice.close_pairs + 2 * choice.close_count; ends += 2) {
        const AtomPair pair = {atoms[size_t(ends[0])], atoms[size_t(ends[1])]};
        if (!pair[0].atom || !pair[1].atom || !pair[0].atom->same_conformer(*pair[1].atom))
            continue;
        if (!is_bonded(pair, library)) {
            if (is_severe_clash(pair))
                clashing.insert({pair[0].residue, pair[1].residue});
            continue;
        }
        links.push_back(pair);
        if (!has_metal(pair))
            between[{pair[0].residue, pair[1].residue}].insert(pair[0].atom->name + " " + pair[1].atom->name);
    }
    const auto is_misplaced = [&](const CRA &at) { return !is_standard(at) && clashing.count(at.residue); };
    gemmi::vector_remove_if(links, [&](const AtomPair &pair) {
        return between[{pair[0].residue, pair[1].residue}].size() > MOST_BONDS_BETWEEN_RESIDUES ||
               ((is_misplaced(pair[0]) || is_misplaced(pair[1])) && !has_metal(pair) &&
                !is_substitution(pair, library));
    });
    return links;
}

} // namespace

bool are_neighbours_in_polymer(const AtomPair &pair) {
    return pair[0].chain == pair[1].chain && std::abs(pair[0].residue - pair[1].residue) == 1 &&
           pair[0].residue->subchain == pair[1].residue->subchain && pair[0].residue->subchain != OTHERS;
}

std::vector<AtomPair> find_links(const OwnedModel &model, size_t member, const std::vector<CRA> &atoms,
                                 const RestraintChoice &choice, const gemmi::MonLib &library, Findings &findings) {
    std::vector<AtomPair> links;
    std::set<std::pair<int, int>> known;
    const auto add = [&](const AtomPair &pair) {
        const CRA &earlier = pair[pair[1].residue < pair[0].residue];
        const bool is_polymers = is_backbone_bond(pair) && are_neighbours_in_polymer(pair) &&
                                 (earlier.atom->name == "C" || earlier.atom->name == "O3'");
        const bool is_new =
            !is_polymers && known.insert(std::minmax(pair[0].atom->serial, pair[1].atom->serial)).second;
        if (is_new)
            links.push_back(pair);
        return is_new;
    };
    for (const AtomPair &pair : listed_links(model, member, atoms, findings))
        add(pair);
    int count = 0;
    string names;
    for (const AtomPair &pair : close_links(atoms, choice, library))
        if (add(pair) && !is_backbone_bond(pair) && count++ < MOST_NAMED)
            names += (count > 1 ? "; " : "") + gemmi::atom_str(pair[0]) + " to " + gemmi::atom_str(pair[1]);
    if (count && member == 0)
        findings.note = "found " + std::to_string(count) + " link(s) that the file does not list: " + names +
                        (count > MOST_NAMED ? "; and more" : "");
    return links;
}

} // namespace bridge
