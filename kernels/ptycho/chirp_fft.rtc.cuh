/* An unnormalised FFT of one line of any length, with the interface of TeamFft.
 *
 * By Bluestein's identity 2 j k = j^2 + k^2 - (k - j)^2, the transform is a product with the chirp exp(-pi i j^2 / N),
 * a convolution with its conjugate, and the product again. The convolution is cyclic over 2 HELD TEAM points, of which
 * at least the upper half are zeros going in, and unwanted coming out. Neither half is ever formed. */
#ifndef KERNELS_CHIRP_FFT_RTC_CUH
#define KERNELS_CHIRP_FFT_RTC_CUH

#include "ptycho/team_convolution.rtc.cuh"

/* In the table, the chirp follows the response. Unless WHOLE, the products are left out: images then carry the chirp,
 * and spectra its conjugate. */
template <int LENGTH, int HELD, int TEAM, class Exchange, bool WHOLE>
struct ChirpFft : TeamConvolution<LENGTH, HELD, 2 * HELD, TEAM, Exchange> {
    using Base = TeamConvolution<LENGTH, HELD, 2 * HELD, TEAM, Exchange>;
    using Base::exchange, Base::has_line, Base::member, Base::table;
    using typename Base::Image, typename Base::Spectrum;
    static constexpr int PARTS = 2 * HELD, PADDED = PARTS * TEAM;

    /* A barrier must follow. */
    void split(const Image &image) const {
        if (!has_line)
            return;
        Image even = image, odd;
        unrolled<HELD>([&](auto point) {
            constexpr int j = decltype(point)::value;
            odd.at[j] = turned<-j * ODD, PARTS>(image.at[j]);
        });
        dft<HELD, -1>(even.at);
#pragma unroll
        for (int k = 0; k < HELD; k++)
            exchange.own(2 * k) = even.at[k];
        dft<HELD, -1>(odd.at);
#pragma unroll
        for (int k = 0; k < HELD; k++)
            exchange.own((2 * k + ODD) % PARTS) = odd.at[k];
    }

    /* Multiplies frequency part + PARTS t of the padded line by response(part, t). */
    template <class Response>
    Image convolve(const Image &image, Response response) const {
        split(image);
        Base::filter_parts([&](float2 z, int, int part, int t) { return z * response(part, t); });
        return join();
    }

    Spectrum forward(const Image &image) const {
        return Base::as_spectrum(transform<-1>(image));
    }

    Image inverse(const Spectrum &spectrum) const {
        return transform<1>(Base::as_image(spectrum));
    }

  private:
    /* The odd parts are counted from this one. Where it can be HELD, their factors are only signs. */
    static constexpr int ODD = HELD % 2 ? HELD : 1;

    Image join() const {
        Image even = {}, odd;
        if (!has_line)
            return even;
#pragma unroll
        for (int k = 0; k < HELD; k++) {
            even.at[k] = exchange.own(2 * k);
            odd.at[k] = exchange.own((2 * k + ODD) % PARTS);
        }
        dft<HELD, 1>(even.at);
        dft<HELD, 1>(odd.at);
        unrolled<HELD>([&](auto point) {
            constexpr int j = decltype(point)::value;
            even.at[j] = Base::holds(j) ? even.at[j] + turned<j * ODD, PARTS>(odd.at[j]) : float2{0, 0};
        });
        return even;
    }

    template <int SIGN>
    Image chirped(Image image) const {
        const float2 *chirp = table + PADDED + member;
        if (WHOLE)
            Base::each_point([&](int j, int x) { image.at[j] = image.at[j] * Base::template factor<SIGN>(chirp, x); });
        return image;
    }

    template <int SIGN>
    Image transform(const Image &image) const {
        const auto response = [&](int part, int t) { return Base::template factor<SIGN>(table + part, PARTS * t); };
        return chirped<SIGN>(convolve(chirped<SIGN>(image), response));
    }
};

#endif
