/* How a model is made up: the chains that can move as wholes, the copies among them, and the peptides' backbones. */
#include "bridge/internal.hpp"

#include <gemmi/resinfo.hpp>
#include <gemmi/seqalign.hpp>

#include <numeric>

namespace bridge {

namespace {

using gemmi::Residue;
using Polymer = std::vector<const Residue *>;

constexpr size_t SHORTEST_BODY = 15, SHORTEST_COPY = 5; /* residues */
constexpr double LEAST_IDENTITY = 0.8, LONGEST_PEPTIDE_BOND = 2, LONGEST_BOND = 1.9;

struct OwnedSubunits : Subunits {
    std::vector<int32_t> bodies, counterparts, disorders, backbones, kinds;
};

std::vector<Polymer> polymers_in(const gemmi::Model &member) {
    std::vector<Polymer> polymers;
    std::map<std::string, size_t> places;
    for (const gemmi::Chain &chain : member.chains) {
        for (const Residue &residue : chain.residues) {
            const gemmi::ResidueInfo kind = gemmi::find_tabulated_residue(residue.name);
            if (residue.atoms.empty() || !(kind.is_amino_acid() || kind.is_nucleic_acid()))
                continue;
            const size_t place = places.emplace(chain.name + residue.segment, places.size()).first->second;
            polymers.resize(places.size());
            polymers[place].push_back(&residue);
        }
    }
    return polymers;
}

/* Every residue goes with the nearest of a long chain, which for those is itself. */
void find_bodies(OwnedSubunits &made, const gemmi::Model &member, std::vector<Polymer> polymers) {
    gemmi::vector_remove_if(polymers, [](const Polymer &polymer) { return polymer.size() < SHORTEST_BODY; });
    std::map<const Residue *, int32_t> anchors;
    for (size_t body = 0; body < polymers.size(); body++)
        for (const Residue *residue : polymers[body])
            anchors[residue] = int32_t(body);
    const auto nearest_body = [&](const gemmi::Position &place) {
        std::pair<double, int32_t> best = {INFINITY, 0};
        for (const auto &[anchor, body] : anchors)
            best = std::min(best, {anchor->atoms.back().pos.dist_sq(place), body});
        return best.second;
    };
    for (const gemmi::Chain &chain : member.chains) {
        for (const Residue &residue : chain.residues) {
            if (polymers.size() < 2 || residue.atoms.empty())
                continue;
            const int32_t body = anchors.count(&residue) ? anchors[&residue] : nearest_body(residue.atoms[0].pos);
            for (const gemmi::Atom &atom : residue.atoms)
                made.bodies[size_t(atom.serial)] = body;
        }
    }
}

gemmi::AlignmentResult align(const Polymer &copy, const Polymer &original) {
    std::vector<std::string> names[2];
    for (const Polymer *polymer : {&copy, &original})
        for (const Residue *residue : *polymer)
            names[polymer == &original].push_back(residue->name);
#ifdef GEMMI_HEADERS_ONLY
    return gemmi::align_string_sequences(names[0], names[1], {}, gemmi::AlignmentScoring());
#else
    return gemmi::align_string_sequences(names[0], names[1], {}, nullptr);
#endif
}

void match_atoms(OwnedSubunits &made, const Residue &copy, const Residue &original) {
    for (const gemmi::Atom &atom : copy.atoms) {
        const gemmi::Atom *other = copy.name == original.name ? original.find_atom(atom.name, '*') : nullptr;
        if (other && !atom.altloc && !other->altloc)
            made.counterparts[size_t(atom.serial)] = other->serial;
    }
}

bool match_copy(OwnedSubunits &made, const Polymer &copy, const Polymer &original) {
    const gemmi::AlignmentResult alignment = align(copy, original);
    if (alignment.match_count < LEAST_IDENTITY * double(copy.size()))
        return false;
    size_t own = 0, other = 0;
    for (const gemmi::AlignmentResult::Item &run : alignment.cigar) {
        for (uint32_t i = 0; i < run.len(); i++) {
            if (run.op() == 'M')
                match_atoms(made, *copy[own], *original[other]);
            own += run.op() != 'D';
            other += run.op() != 'I';
        }
    }
    return true;
}

/* The longest of each kind is the original. */
void find_copies(OwnedSubunits &made, std::vector<Polymer> polymers) {
    std::stable_sort(polymers.begin(), polymers.end(),
                     [](const auto &a, const auto &b) { return a.size() > b.size(); });
    std::vector<const Polymer *> originals;
    for (const Polymer &polymer : polymers)
        if (polymer.size() >= SHORTEST_COPY && std::none_of(originals.begin(), originals.end(), [&](auto *other) {
                return match_copy(made, polymer, *other);
            }))
            originals.push_back(&polymer);
}

void find_backbones(OwnedSubunits &made, const Polymer &polymer) {
    for (size_t i = 1; i + 1 < polymer.size(); i++) {
        const Residue &own = *polymer[i];
        const std::array path = {polymer[i - 1]->get_c(), own.get_n(), own.get_ca(), own.get_c(),
                                 polymer[i + 1]->get_n()};
        if (std::count(path.begin(), path.end(), nullptr) > 0 ||
            path[0]->pos.dist(path[1]->pos) > LONGEST_PEPTIDE_BOND ||
            path[3]->pos.dist(path[4]->pos) > LONGEST_PEPTIDE_BOND)
            continue;
        for (const gemmi::Atom *atom : path)
            made.backbones.push_back(atom->serial);
        made.kinds.push_back(own.name == "GLY" ? 1 : own.name == "PRO" ? 2 : 0);
    }
}

/* Residues are disordered together if atoms of their conformers are bonded, or in each other's way. */
void find_disorder(OwnedSubunits &made, const AtomicModel &model, const gemmi::Model &member) {
    std::vector<const gemmi::Atom *> atoms;
    for (gemmi::const_CRA at : member.all())
        if (at.atom->altloc && !at.atom->is_hydrogen())
            atoms.push_back(at.atom);
    std::sort(atoms.begin(), atoms.end(), [](auto *a, auto *b) { return a->pos.x < b->pos.x; });
    std::map<int32_t, int32_t> joined; /* a residue, to an earlier one of its group */
    const auto first_of = [&](const gemmi::Atom *atom) {
        int32_t residue = model.residue[atom->serial];
        while (joined.count(residue))
            residue = joined[residue];
        return residue;
    };
    for (auto a = atoms.begin(); a != atoms.end(); ++a)
        for (auto b = a + 1; b != atoms.end() && (*b)->pos.x - (*a)->pos.x < LONGEST_BOND; ++b)
            if ((*a)->pos.dist((*b)->pos) < LONGEST_BOND && first_of(*a) != first_of(*b))
                joined.insert({std::max(first_of(*a), first_of(*b)), std::min(first_of(*a), first_of(*b))});
    for (gemmi::const_CRA at : member.all())
        made.disorders[size_t(at.atom->serial)] = first_of(at.atom);
}

} // namespace

} // namespace bridge

const char *subunits_find(const AtomicModel *model, const Subunits **result) {
    using namespace bridge;
    return guarded([&] {
        auto made = std::make_shared<OwnedSubunits>();
        made->bodies.resize(size_t(model->atoms));
        made->counterparts.resize(size_t(model->atoms));
        made->disorders.resize(size_t(model->atoms));
        std::iota(made->counterparts.begin(), made->counterparts.end(), 0);
        for (const gemmi::Model &member : owner_of(model).structure.models) {
            const std::vector<Polymer> polymers = polymers_in(member);
            find_bodies(*made, member, polymers);
            find_copies(*made, polymers);
            find_disorder(*made, *model, member);
            for (const Polymer &polymer : polymers)
                find_backbones(*made, polymer);
        }
        made->body = made->bodies.data();
        made->counterpart = made->counterparts.data();
        made->disorder = made->disorders.data();
        made->backbone_count = int64_t(made->kinds.size());
        made->backbone = made->backbones.data();
        made->backbone_kind = made->kinds.data();
        hand_over(made, result);
    });
}
